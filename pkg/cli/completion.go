package cli

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/complete"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/manifest"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// completionTimeout is how long a press of Tab may block the shell, unless --request-timeout is given.
const completionTimeout = 3 * time.Second

// formatName finds a command's formats in the help of its -o.
var formatName = regexp.MustCompile(`\b(json|yaml|html|dot)\b`)

// lookup finds words on the server.
type lookup func(ctx context.Context, s *session.Session, args []string, typed string) []string

// addCompletion completes the objects that a command names, and those of the common flags that it has.
func (c Config) addCompletion(to cluster) {
	to.cmd.ValidArgsFunction = to.completeArgument
	if to.cmd.Args != nil { // only the commands that take no arguments check them this way
		to.cmd.ValidArgsFunction = cobra.NoFileCompletions
	}

	namespaces := to.fromServer(func(ctx context.Context, s *session.Session, _ []string, _ string) []string {
		return complete.Names(ctx, s, "namespaces")
	})
	for name, offer := range map[string]cobra.CompletionFunc{
		"namespace":          namespaces,
		"operator-namespace": namespaces,
		"context": func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return complete.Matching(to.flags.Contexts(), typed), cobra.ShellCompDirectiveNoFileComp
		},
		"step": to.fromServer(func(ctx context.Context, s *session.Session, args []string, _ string) []string {
			_, states := c.lookUp(ctx, s, args)
			return complete.Steps(states)
		}),
		"finalizer": to.fromServer(func(ctx context.Context, s *session.Session, args []string, _ string) []string {
			obj, states := c.lookUp(ctx, s, args)
			return complete.Finalizers(ctx, s, obj, states)
		}),
		"output": func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return complete.Matching(formatName.FindAllString(cmd.Flag("output").Usage, -1), typed), cobra.ShellCompDirectiveNoFileComp
		},
		"filename": cobra.FixedCompletions(manifest.Extensions, cobra.ShellCompDirectiveFilterFileExt),
		"selector": cobra.NoFileCompletions,
		"reason":   cobra.NoFileCompletions,
	} {
		_ = to.cmd.RegisterFlagCompletionFunc(name, offer) // fails if the command has no such flag
	}
}

func (c cluster) completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	flags := cmd.Flags()
	_, err := session.ParseTarget(args)
	hasItsOneObject := err == nil && flags.Lookup("filename") == nil
	hasItsKinds := len(args) > 0 && (flags.Changed("selector") || flags.Changed("all-namespaces"))
	if hasItsOneObject || hasItsKinds || flags.Changed("filename") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	words, directive := c.fromServer(complete.Argument)(cmd, args, typed)
	if len(words) > 0 && strings.HasSuffix(words[0], "/") {
		directive |= cobra.ShellCompDirectiveNoSpace // a name follows
	}
	return words, directive
}

// fromServer offers what a lookup finds in time.
func (c cluster) fromServer(find lookup) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), c.flags.Timeout(completionTimeout))
		defer cancel()
		// Neither discovery nor a credential plugin heeds the context.
		found := make(chan []string, 1)
		go func() {
			defer close(found)
			if s, err := c.flags.WithoutPrompts().Connect(cmd.Root().DisplayName()); err == nil {
				found <- find(ctx, s, args, typed)
			}
		}()
		select {
		case words := <-found:
			return complete.Matching(words, typed), cobra.ShellCompDirectiveNoFileComp
		case <-ctx.Done():
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// lookUp reads the object that the arguments name, and its chains. If it cannot, both are empty.
func (c Config) lookUp(ctx context.Context, s *session.Session, args []string) (*kube.Object, []fleet.ChainState) {
	target, err := session.ParseTarget(args)
	if err != nil {
		return &kube.Object{}, nil
	}
	obj, err := s.Find(ctx, target)
	if err != nil {
		return &kube.Object{}, nil
	}
	f, err := c.snapshot(ctx, s)
	if err != nil {
		return obj, nil
	}
	return obj, f.ChainStates(ctx, obj)
}
