package remote

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// parseKubeconfig accepts only a self-contained kubeconfig. Its errors never
// wrap the library's, which quote the input.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig in YAML or JSON")
	}
	if fields := localFields(file); len(fields) > 0 {
		return nil, fmt.Errorf("it would run a program or read a local file (%s)", strings.Join(fields, ", "))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("it has no current-context that leads to a server and a usable user")
	}
	if server, err := url.Parse(config.Host); err != nil || server.Host == "" || server.User != nil {
		return nil, errors.New("its server is not a URL without credentials")
	}
	return config, nil
}

// localFields looks at every entry, used or not: the kubeconfig may be copied to the garden.
func localFields(file *clientcmdapi.Config) []string {
	found := map[string]bool{}
	note := func(field string, set bool) {
		if set {
			found[field] = true
		}
	}
	for _, cluster := range file.Clusters {
		note("certificate-authority", cluster.CertificateAuthority != "")
	}
	for _, user := range file.AuthInfos {
		note("exec", user.Exec != nil)
		note("auth-provider", user.AuthProvider != nil)
		note("client-certificate", user.ClientCertificate != "")
		note("client-key", user.ClientKey != "")
		note("tokenFile", user.TokenFile != "")
	}
	return slices.Sorted(maps.Keys(found))
}
