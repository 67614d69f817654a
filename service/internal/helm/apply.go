package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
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
	status := common.StatusUninstalled
	if len(history) > 0 {
		last := history[len(history)-1]
		if status = last.status(); status == common.StatusDeployed && last.inputs() == inputs && !desired.Repair {
			return microerror.Mask(r.prune(ctx, history))
		}
	}

	loaded, values, err := desired.Load()
	if err != nil {
		return microerror.Mask(err)
	}
	if len(loaded.CRDObjects()) > 0 {
		return unavailable(errors.New("it has a crds folder, whose objects Helm never upgrades or removes"))
	}
	cfg, err := r.configuration(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	check := manifestCheck{ctx: ctx, release: r, deployment: desired.Deployment, onlyMarked: takeOverFinished(history)}
	if status != common.StatusUninstalled {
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
	if status == common.StatusUninstalled {
		install := action.NewInstall(cfg)
		install.ReleaseName, install.Namespace, install.Labels, install.PostRenderer = r.Name, r.Namespace, labels, check
		install.Replace, install.TakeOwnership, install.ForceConflicts = true, true, true
		install.WaitStrategy, install.DisableHooks, install.DisableOpenAPIValidation = kube.HookOnlyStrategy, true, true
		_, err = install.Run(loaded, values)
	} else {
		upgrade := action.NewUpgrade(cfg)
		upgrade.Namespace, upgrade.Labels, upgrade.PostRenderer = r.Namespace, labels, check
		upgrade.ResetValues, upgrade.TakeOwnership, upgrade.ForceConflicts, upgrade.ServerSideApply = true, true, true, "true"
		upgrade.WaitStrategy, upgrade.DisableHooks, upgrade.DisableOpenAPIValidation = kube.HookOnlyStrategy, true, true
		_, err = upgrade.Run(r.Name, loaded, values)
	}
	if err != nil {
		// A write that the fence refused is no fault of the chart's.
		if fenced := chain.MayWrite(ctx); fenced != nil {
			return microerror.Mask(fenced)
		}
		// No Cause: it would put the unredacted text in the log.
		return microerror.Mask(&hold.Error{Reason: hold.Reason{Code: CodeReleaseFailed, Message: "Helm failed: " + r.redact(err.Error(), values)}})
	}
	if history, err = r.History(ctx); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.prune(ctx, history))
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
