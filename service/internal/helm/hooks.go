package helm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// CodeHookFailed is given when a delete hook of the chart fails or does not finish.
const CodeHookFailed = "HookFailed"

// The events of a teardown, in their order.
const (
	PreDelete  = release.HookPreDelete
	PostDelete = release.HookPostDelete
)

// hooksDoneAnnotation, on the last revision, names the latest event whose hooks have
// succeeded. A pre-delete hook could not run again once its objects have gone.
const hooksDoneAnnotation = "holdfast.dev/hooks-done"

// hookLimit ends Helm's waiting while the pass still has time to store the failure.
func hookLimit(ctx context.Context) (time.Duration, []kube.WaitOption, context.CancelFunc) {
	timeout := 5 * time.Minute // as on Helm's command line
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline) * 3 / 4
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	return timeout, []kube.WaitOption{kube.WithWaitContext(ctx)}, cancel
}

// hooksDue returns the hooks of a delete event that have yet to succeed.
func hooksDue(last Revision, stored *release.Release, event release.HookEvent) []*release.Hook {
	if done := release.HookEvent(last.Annotations[hooksDoneAnnotation]); done == event || done == PostDelete {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(stored.Hooks), func(hook *release.Hook) bool { return !slices.Contains(hook.Events, event) })
}

// RunHooks runs the last revision's hooks for a delete event, unless they have
// succeeded before. It reports whether it ran any.
func (r Release) RunHooks(ctx context.Context, event release.HookEvent) (ran bool, err error) {
	history, err := r.History(ctx)
	if err != nil || len(history) == 0 {
		return false, microerror.Mask(err)
	}
	cfg, err := r.configuration(ctx)
	if err != nil {
		return false, microerror.Mask(err)
	}
	last := history[len(history)-1]
	stored, err := r.read(cfg, last)
	if err != nil {
		return false, microerror.Mask(err)
	}
	hooks := hooksDue(last, stored, event)
	if len(hooks) == 0 {
		return false, nil
	}
	if err := r.execute(ctx, cfg, hooks, event); err != nil {
		return false, r.failure(ctx, CodeHookFailed, "A "+string(event)+" hook failed", err, stored.Config)
	}

	secret := &corev1.Secret{}
	if err := r.Cluster.Get(ctx, client.ObjectKeyFromObject(last), secret); err != nil {
		return false, microerror.Mask(err)
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, hooksDoneAnnotation, string(event))
	return true, microerror.Mask(r.Cluster.Update(ctx, secret))
}

// execute has Helm uninstall a Helm release in memory that has nothing but the hooks.
// Helm exports no other way to run them, and would delete the real one's objects by name.
func (r Release) execute(ctx context.Context, cfg *action.Configuration, hooks []*release.Hook, event release.HookEvent) error {
	hooksOnly := &release.Release{Namespace: r.Namespace, Name: r.Name, Version: 1, Info: &release.Info{Status: common.StatusDeployed}}
	for _, hook := range hooks {
		once := *hook
		once.Events = []release.HookEvent{event}
		hooksOnly.Hooks = append(hooksOnly.Hooks, &once)
	}
	cfg.Releases = storage.Init(driver.NewMemory())
	if err := cfg.Releases.Create(hooksOnly); err != nil {
		return microerror.Mask(err)
	}
	timeout, waitOptions, cancel := hookLimit(ctx)
	defer cancel()
	uninstall := action.NewUninstall(cfg)
	uninstall.WaitStrategy, uninstall.Timeout, uninstall.WaitOptions = kube.HookOnlyStrategy, timeout, waitOptions
	_, err := uninstall.Run(r.Name)
	return microerror.Mask(err)
}

// Unmanaged says what a teardown does to the objects of hooks and of crds folders.
// As in Helm they stay, unless a delete hook's own policy removes its object.
func (r Release) Unmanaged(ctx context.Context) (deletes, keeps []hold.Ref, err error) {
	history, err := r.History(ctx)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	cfg, err := r.configuration(ctx)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	var seen []object
	for i, revision := range slices.Backward(history) {
		stored, err := r.read(cfg, revision)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		var due []*release.Hook
		if i == len(history)-1 {
			due = slices.Concat(hooksDue(revision, stored, PreDelete), hooksDue(revision, stored, PostDelete))
		}
		for _, hook := range stored.Hooks {
			objects, err := parseManifest(hook.Manifest)
			if err != nil {
				return nil, nil, microerror.Mask(err)
			}
			if len(objects) == 0 || slices.Contains(seen, objects[0]) {
				continue
			}
			seen = append(seen, objects[0])
			gone, kept, err := r.fateOf(ctx, hook, objects[0], slices.Contains(due, hook))
			if err != nil {
				return nil, nil, microerror.Mask(err)
			}
			deletes, keeps = append(deletes, gone...), append(keeps, kept...)
		}
	}
	crds, err := r.keptCRDs(ctx)
	return deletes, append(keeps, crds...), microerror.Mask(err)
}

func (r Release) fateOf(ctx context.Context, hook *release.Hook, o object, due bool) (deletes, keeps []hold.Ref, err error) {
	live, err := r.find(ctx, o)
	removed := due && hook.Kind != crdKind && slices.Contains(hook.DeletePolicies, release.HookSucceeded)
	switch {
	case err != nil:
		return nil, nil, microerror.Mask(err)
	case live != nil && removed:
		deletes = append(deletes, r.Cluster.Ref(live, "goes when its delete hook has run"))
	case live != nil:
		keeps = append(keeps, r.Cluster.Ref(live, "is a hook's, which Helm leaves"))
	case due && !removed:
		ref := hold.Ref{Cluster: r.Cluster.Name, APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Metadata.Name, Detail: "is made by a delete hook, and Helm leaves it"}
		if namespaced, _ := apiutil.IsGVKNamespaced(o.GroupVersionKind(), r.Cluster.RESTMapper()); namespaced { // an unserved kind fails the hook
			ref.Namespace = cmp.Or(o.Metadata.Namespace, r.Namespace)
		}
		keeps = append(keeps, ref)
	}
	return deletes, keeps, nil
}
