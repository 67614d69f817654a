package flag

import "github.com/spf13/pflag"

// Cleanup is the settings of the cleanup chain.
type Cleanup struct{}

func (*Cleanup) register(*pflag.FlagSet) {}

func (*Cleanup) validate() error { return nil }
