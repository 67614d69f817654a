package flag

import "github.com/spf13/pflag"

// TCCP is the settings of the tccp chain.
type TCCP struct{}

func (*TCCP) register(*pflag.FlagSet) {}

func (*TCCP) validate() error { return nil }
