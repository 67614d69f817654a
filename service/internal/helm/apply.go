package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// CodeReleaseFailed is given when Helm cannot render or apply the chart.
const CodeReleaseFailed = "ReleaseFailed"

// Desired is what a Helm release should be.
type Desired struct {
	// Inputs are all that Load depends on. While they stay the same, it is not called.
	Inputs any
	Load   func() (*chart.Chart, map[string]any, error)
	// Deployment is the name of one that the chart must render in the Helm release's namespace.
	Deployment string
	// Repair applies the chart even if the inputs are the same.
	Repair bool
	// May is asked before anything is loaded or written. sameInputs tells it that the last attempt had these inputs.
	May func(sameInputs bool) (bool, error)
}

// Apply installs or upgrades the Helm release, and takes over objects that belong to
// no Helm release. The caller must be the only one who works on it.
func (r Release) Apply(ctx context.Context, desired Desired) error {
	history, err := r.History(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	encoded, err := json.Marshal(desired.Inputs)
	if err != nil {
		return microerror.Mask(err)
	}
	inputs := fmt.Sprintf("%x", sha256.Sum224(encoded))
	status, sameInputs := common.StatusUninstalled, false
	if len(history) > 0 {
		last := history[len(history)-1]
		status, sameInputs = last.status(), last.inputs() == inputs
	}
	if status == common.StatusDeployed && sameInputs && !desired.Repair {
		return microerror.Mask(r.prune(ctx, history))
	}
	if may, err := desired.May(sameInputs); !may {
		return microerror.Mask(err)
	}

	loaded, values, err := desired.Load()
	if err != nil {
		return microerror.Mask(err)
	}
	// Until an install has succeeded, each attempt is one, so that its hooks and CRDs are not skipped.
	installing := status == common.StatusUninstalled || !takeOverFinished(history)
	if installing {
		if err := r.createCRDs(ctx, loaded, values); err != nil {
			return r.failure(ctx, CodeReleaseFailed, "The chart's crds folder cannot be installed", err, values)
		}
	}
	cfg, err := r.configuration(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	check := manifestCheck{ctx: ctx, release: r, deployment: desired.Deployment, onlyMarked: r.isMarked(history)}
	if !installing {
		if check.replaced, err = r.objectsOf(cfg, current(history)); err != nil {
			return microerror.Mask(err)
		}
	}
	if status != common.StatusDeployed && status != common.StatusUninstalled {
		if err := r.closeLastAttempt(ctx, cfg, history, inputs); err != nil {
			return microerror.Mask(err)
		}
	}

	labels := map[string]string{inputsLabel: inputs}
	timeout, waitOptions, cancel := hookLimit(ctx)
	defer cancel()
	if installing {
		install := action.NewInstall(cfg)
		install.ReleaseName, install.Namespace, install.Labels, install.PostRenderer = r.Name, r.Namespace, labels, check
		install.Replace, install.TakeOwnership, install.ForceConflicts = true, true, true
		install.SkipCRDs, install.DisableOpenAPIValidation = true, true
		install.WaitStrategy, install.Timeout, install.WaitOptions = kube.HookOnlyStrategy, timeout, waitOptions
		_, err = install.Run(loaded, values)
	} else {
		upgrade := action.NewUpgrade(cfg)
		upgrade.Namespace, upgrade.Labels, upgrade.PostRenderer = r.Namespace, labels, check
		upgrade.ResetValues, upgrade.TakeOwnership, upgrade.ForceConflicts, upgrade.ServerSideApply = true, true, true, "true"
		upgrade.DisableOpenAPIValidation = true
		upgrade.WaitStrategy, upgrade.Timeout, upgrade.WaitOptions = kube.HookOnlyStrategy, timeout, waitOptions
		_, err = upgrade.Run(r.Name, loaded, values)
	}
	if err != nil {
		return r.failure(ctx, CodeReleaseFailed, "Helm failed", err, values)
	}
	if history, err = r.History(ctx); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.prune(ctx, history))
}

func (r Release) failure(ctx context.Context, code, what string, err error, values map[string]any) error {
	// A write that the fence refused is no fault of the chart's.
	if fenced := chain.MayWrite(ctx); fenced != nil {
		return microerror.Mask(fenced)
	}
	// No Cause: it would put the unredacted text in the log.
	return microerror.Mask(&hold.Error{Reason: hold.Reason{Code: code, Message: what + ": " + r.redact(err.Error(), values)}})
}

// shortestRedacted leaves shorter values alone, as they match all over a message.
const shortestRedacted = 4

// redact removes the values that templates, schemas and the API server quote in their errors.
func (r Release) redact(message string, values map[string]any) string {
	var secrets []string
	var collect func(value any)
	collect = func(value any) {
		switch v := value.(type) {
		case map[string]any:
			for _, each := range v {
				collect(each)
			}
		case []any:
			for _, each := range v {
				collect(each)
			}
		case string:
			if len(v) >= shortestRedacted && v != r.Name && v != r.Namespace {
				quoted := fmt.Sprintf("%q", v)
				secrets = append(secrets, v, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(v)))
			}
		}
	}
	collect(values)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, secret := range secrets {
		message = strings.ReplaceAll(message, secret, "***")
	}
	return message
}
