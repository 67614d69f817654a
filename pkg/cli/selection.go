package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/manifest"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
)

// selectionFlags are kubectl's flags for choosing objects.
type selectionFlags struct {
	cmd           *cobra.Command
	files         []string
	recursive     bool
	selector      string
	allNamespaces bool
}

// addSelectionFlags lets a command take several objects.
func addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	f := &selectionFlags{cmd: cmd}
	cmd.Flags().StringSliceVarP(&f.files, "filename", "f", nil, "Manifests that name the objects: a file, a folder, or - for standard input")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "Also read the folders within a folder of -f")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Only the objects with these labels")
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look for KIND in every namespace")
	return f
}

// parse reads the arguments, the flags and the manifests. It needs no server.
func (f *selectionFlags) parse(args []string) (session.Selection, error) {
	selection, err := session.ParseArguments(args)
	if err != nil {
		return session.Selection{}, microerror.Mask(err)
	}
	selection.AllNamespaces = f.allNamespaces
	if f.cmd.Flags().Changed("selector") {
		if strings.TrimSpace(f.selector) == "" {
			return session.Selection{}, errors.New("-l is empty, and would match every object; is a variable unset?")
		}
		if selection.Labels, err = labels.Parse(f.selector); err != nil {
			return session.Selection{}, fmt.Errorf("--selector %q: %w", f.selector, err)
		}
	}
	if f.cmd.Flags().Changed("filename") {
		if len(f.files) == 0 || slices.Contains(f.files, "") {
			return session.Selection{}, errors.New("-f is empty; is a variable unset?")
		}
		selection.Manifests = new(manifest.Read(f.files, f.recursive, f.cmd.InOrStdin()))
	}
	return selection, nil
}

// findAll connects, and reads the objects that the arguments and the flags select.
// The command answers for those, and then returns their Err.
func (c cluster) findAll(ctx context.Context, flags *selectionFlags, args []string) (*session.Session, session.Selected, error) {
	selection, err := flags.parse(args)
	if err == nil {
		err = selection.Check()
	}
	if err != nil {
		return nil, session.Selected{}, microerror.Mask(err)
	}
	s, err := c.connect()
	if err != nil {
		return nil, session.Selected{}, microerror.Mask(err)
	}
	selected, err := s.Select(ctx, selection)
	return s, selected, microerror.Mask(err)
}
