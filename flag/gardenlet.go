package flag

import "github.com/spf13/pflag"

// Gardenlet is the settings of the gardenlet chain.
type Gardenlet struct{}

func (*Gardenlet) register(*pflag.FlagSet) {}

func (*Gardenlet) validate() error { return nil }
