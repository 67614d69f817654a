package azurepart

import "github.com/holdfast-operator/holdfast/service/internal/azure"

// SSHRule lets users in. The ingress step creates it, and the ranges step keeps its sources current.
func SSHRule(sources []string, destination string, priority int32) azure.Rule {
	return azure.Rule{
		Description: "SSH access for Bastion", Direction: "Inbound", Access: "Allow", Protocol: "Tcp",
		Sources: sources, Destination: destination, Port: "22", Priority: priority,
	}
}
