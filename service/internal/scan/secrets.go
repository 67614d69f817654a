package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

var errOtherAccount = errors.New("it now names a role in another account")

// use is a reason to scan with a Secret.
type use struct {
	secret types.NamespacedName
	// user is the object, live or on record, whose rights apply. If a person has named the Secret, it has only a namespace.
	user hold.Ref
	// The rest is what is on record of the place, if anything.
	account, region, cloud string
}

type readSecret struct {
	*corev1.Secret
	err error
}

func parseName(text string) types.NamespacedName {
	namespace, name, _ := strings.Cut(strings.TrimSpace(text), "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// secret reads each once, and protects none. Its errors continue a sentence that names the Secret.
func (v *view) secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	read, known := v.secrets[name]
	switch {
	case known:
	case !credential.IsName(name):
		read.err = errors.New("that is not a namespace and a name")
	case !v.Settings.Deployment().Watches(name.Namespace):
		read.err = errors.New("--watch-namespaces leaves out its namespace")
	default:
		read.Secret = &corev1.Secret{}
		if read.err = v.Client.Get(ctx, name, read.Secret); apierrors.IsNotFound(read.err) {
			read.err = errors.New("it does not exist")
		}
	}
	v.secrets[name] = read
	return read.Secret, read.err
}

// open applies the rules that the user's own teardown would meet.
func (v *view) open(ctx context.Context, u use) (*corev1.Secret, error) {
	if u.secret.Name == "" && u.user.Name != "" {
		return nil, errors.New("none is named")
	} else if u.user.Name != "" && u.secret.Namespace != u.user.Namespace && !slices.Contains(v.Settings.TCCP.SecretNamespaces, u.secret.Namespace) {
		return nil, errors.New("it is neither in that namespace nor in one of --tccp-secret-namespaces")
	}
	secret, err := v.secret(ctx, u.secret)
	if err != nil {
		return nil, err
	}
	why, err := credential.WhyNotAllowed(ctx, v.Client, secret, u.user.Namespace)
	if why != "" {
		err = errors.New(why)
	}
	return secret, err
}

// allUses are in the order in which they are tried for an account: what a person has named comes first.
func (v *view) allUses() (uses []use) {
	if t := v.only; t != nil {
		return []use{{secret: t.secret, user: hold.Ref{Namespace: t.secret.Namespace}}}
	}
	for _, name := range slices.Concat(v.requested, v.Settings.Scan.Secrets) {
		uses = append(uses, v.ownUse(parseName(name)))
	}
	return append(uses, v.uses...)
}

// ownUse is the scan's own, so a Secret that says who may use it has to allow the operator's namespace.
func (v *view) ownUse(name types.NamespacedName) use {
	return use{secret: name, user: hold.Ref{Namespace: v.Settings.Namespace}}
}

// sharedRoles are the Secrets in --tccp-secret-namespaces that hold a role.
func (v *view) sharedRoles(ctx context.Context) (uses []use) {
	for _, namespace := range v.Settings.TCCP.SecretNamespaces {
		if v.only != nil || !v.Settings.Deployment().Watches(namespace) {
			continue
		}
		err := v.list(ctx, "the Secrets of namespace "+namespace, &corev1.SecretList{}, []string{namespace}, func(obj client.Object) {
			if secret, name := obj.(*corev1.Secret), client.ObjectKeyFromObject(obj); holdsRole(secret) {
				v.secrets[name], uses = readSecret{Secret: secret}, append(uses, v.ownUse(name))
			}
		})
		if err != nil {
			v.gap(v1alpha1.ScanGap{Message: "Failed " + err.Error()})
		}
	}
	return uses
}

// unusable is a use that gave no credentials.
type unusable struct {
	use
	err error
}

// reportUnusable names each such Secret once, unless it has served another user, or another has opened its account.
func (v *view) reportUnusable(failures []unusable, worked map[types.NamespacedName]bool, isOpen func(account string) bool) {
	reported := map[[2]string]bool{}
	for _, f := range failures {
		if once := [2]string{f.secret.String(), f.account}; !reported[once] && !isOpen(f.account) && (f.account != "" || !worked[f.secret]) {
			reported[once] = true
			subject := fmt.Sprintf("The Secret %q", f.secret)
			if f.user.Name != "" {
				subject += " of " + f.user.String()
			}
			v.gap(v1alpha1.ScanGap{Account: f.account, Message: subject + " cannot be used: " + f.err.Error()})
		}
	}
}

func holdsRole(secret *corev1.Secret) bool { return secret.Data[key.AWSRoleKey] != nil }

// roleIn quotes no value, which could be a key that was pasted by mistake.
func roleIn(secret *corev1.Secret) (aws.Role, error) {
	value := func(name string) string { return strings.TrimSpace(string(secret.Data[name])) }
	role := aws.Role{ARN: value(key.AWSRoleKey), Account: flag.RoleAccount(value(key.AWSRoleKey)), ExternalID: value(key.AWSExternalIDKey)}
	if role.Account == "" || role.ExternalID != "" && !flag.IsExternalID(role.ExternalID) {
		return aws.Role{}, fmt.Errorf("its key %s holds no role ARN, or %s is malformed", key.AWSRoleKey, key.AWSExternalIDKey)
	}
	return role, nil
}

// accountOf is "" if the Secret does not tell.
func (v *view) accountOf(ctx context.Context, name types.NamespacedName) string {
	secret, err := v.secret(ctx, name)
	if err != nil {
		return ""
	}
	role, _ := roleIn(secret) // it is empty then
	return role.Account
}
