package flag

import "github.com/spf13/pflag"

// Migration is the settings of the migration chain.
type Migration struct{}

func (*Migration) register(*pflag.FlagSet) {}

func (*Migration) validate() error { return nil }
