// Package expression runs a guard's CEL, with the libraries and the cost limit of Kubernetes' admission policies.
package expression

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	celtypes "github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/cel/environment"
)

// maxNames bounds what one object can add to the index of users.
const maxNames = 1000

var env = sync.OnceValues(func() (*cel.Env, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(cel.Variable("object", cel.DynType))
})

func compile(text, want string, results ...celtypes.Kind) (cel.Program, error) {
	base, err := env()
	if err != nil {
		return nil, err
	}
	checked, issues := base.Compile(text)
	if found := issues.Errors(); len(found) > 0 {
		return nil, fmt.Errorf("line %d, column %d: %s", found[0].Location.Line(), found[0].Location.Column()+1, found[0].Message)
	}
	if result := checked.OutputType(); result.Kind() != celtypes.DynKind && !slices.Contains(results, result.Kind()) {
		return nil, fmt.Errorf("it gives a %s, and must give %s", result, want)
	}
	return base.Program(checked)
}

// Condition tells whether an object is a target.
type Condition struct{ program cel.Program }

// NewCondition compiles an expression that gives a bool.
func NewCondition(text string) (Condition, error) {
	program, err := compile(text, "true or false", celtypes.BoolKind)
	return Condition{program}, err
}

// Holds evaluates the condition.
func (c Condition) Holds(object map[string]any) (bool, error) {
	value, _, err := c.program.Eval(map[string]any{"object": object})
	if err != nil {
		return false, err
	}
	holds, ok := value.(celtypes.Bool)
	if !ok {
		return false, fmt.Errorf("it gives a %s, and must give true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// Names finds the targets that an object uses.
type Names struct{ program cel.Program }

// NewNames compiles an expression that gives a list of names, one name, or an optional of either.
func NewNames(text string) (Names, error) {
	program, err := compile(text, "a list of names", celtypes.ListKind, celtypes.StringKind, celtypes.OpaqueKind)
	return Names{program}, err
}

// Of evaluates the expression. A name without a namespace gets the given one.
func (n Names) Of(object map[string]any, namespace string) (names []types.NamespacedName, err error) {
	value, _, err := n.program.Eval(map[string]any{"object": object})
	if err != nil {
		return nil, err
	}
	texts, err := appendTexts(nil, value)
	for _, text := range texts {
		name := types.NamespacedName{Namespace: namespace, Name: text}
		if before, after, qualified := strings.Cut(text, "/"); qualified {
			name.Name = after
			if before != "" {
				name.Namespace = before
			}
		}
		if strings.Contains(name.Name, "/") {
			return nil, fmt.Errorf("it gives a name with more than one slash, and must give name or namespace/name")
		}
		if name.Name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

// appendTexts flattens lists, since a map() over containers or volumes gives a list for each.
func appendTexts(texts []string, value ref.Val) (_ []string, err error) {
	switch typed := value.(type) {
	case celtypes.Null:
	case celtypes.String:
		if texts = append(texts, strings.TrimSpace(string(typed))); len(texts) > maxNames {
			return nil, fmt.Errorf("it gives more than %d names", maxNames)
		}
	case *celtypes.Optional:
		if typed.HasValue() {
			return appendTexts(texts, typed.GetValue())
		}
	case traits.Lister:
		for items := typed.Iterator(); err == nil && items.HasNext() == celtypes.True; {
			texts, err = appendTexts(texts, items.Next())
		}
	default:
		return nil, fmt.Errorf("it gives a %s where a name must be", value.Type().TypeName())
	}
	return texts, err
}
