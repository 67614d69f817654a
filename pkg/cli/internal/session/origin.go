package session

import (
	"cmp"
	"net/url"
)

// Origin says which cluster the flags lead to, for an answer that is read elsewhere.
func (f Flags) Origin() string {
	// The host alone, since an address can hold a password.
	if server, err := url.Parse(*f.config.APIServer); err == nil && server.Host != "" {
		return "server " + server.Host
	}
	kubeconfig, err := f.config.ToRawKubeConfigLoader().RawConfig()
	context := cmp.Or(*f.config.Context, kubeconfig.CurrentContext)
	switch {
	case *f.config.APIServer != "":
		return ""
	case *f.config.ClusterName != "":
		return "cluster " + *f.config.ClusterName
	case err != nil || context == "":
		return ""
	}
	return "context " + context
}
