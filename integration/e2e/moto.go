package e2e

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// Moto starts an AWS stand-in that others have written, on loopback, and returns its URL.
func Moto(t *testing.T) (endpoint string) {
	t.Helper()
	skipIfShort(t)
	program := Program(t, "moto_server")
	address, err := harness.FreeAddress()
	Must(t, err)
	host, port, _ := net.SplitHostPort(address) // a listener's address has both

	server := exec.CommandContext(t.Context(), program, "--host", host, "--port", port)
	server.Env = []string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false"}
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it reports that the end of the test killed it
	Must(t, harness.Eventually(t.Context(), func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return "http://" + address
}
