package flag

import "github.com/spf13/pflag"

// Cleanup is the settings of the cleanup chain.
type Cleanup struct {
	Unconditional bool
}

func (c *Cleanup) register(fs *pflag.FlagSet) {
	fs.BoolVar(&c.Unconditional, "cleanup-unconditional", false, "Remove the Turtles finalizer without checking the Cluster API Cluster, even if the cluster is then imported again")
}

func (*Cleanup) validate() error { return nil }
