package flag

import "github.com/spf13/pflag"

// Bastion is the settings of the bastion chain.
type Bastion struct{}

func (*Bastion) register(*pflag.FlagSet) {}

func (*Bastion) validate() error { return nil }
