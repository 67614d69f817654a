package compat

import (
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

func TestExportedNames(t *testing.T) {
	baseline, current := versions(t)
	for _, change := range incompatibleChanges(loadPkg(t, baseline.tree), loadPkg(t, current.tree)) {
		t.Error(change)
	}
}

// loadPkg type-checks a tree's pkg/. It reads the source, because compiled packages lack unexported types.
func loadPkg(t *testing.T, tree string) *apidiff.Module {
	t.Helper()
	mode := packages.NeedName | packages.NeedModule | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: tree, Mode: mode}, "./pkg/...")
	if err == nil && len(loaded) == 0 {
		err = fmt.Errorf("%s has no package in pkg/", tree)
	}
	e2e.Must(t, err)
	module := &apidiff.Module{}
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		e2e.Must(t, err)
		module.Path, module.Packages = p.Module.Path, append(module.Packages, p.Types)
	}
	return module
}

func incompatibleChanges(before, after *apidiff.Module) (changes []string) {
	for _, change := range apidiff.ModuleChanges(publicAPI(before), publicAPI(after)).Changes {
		// This one constant is meant to change.
		if !change.Compatible && !strings.HasPrefix(change.Message, "./pkg/project.Version: value changed") {
			changes = append(changes, change.Message)
		}
	}
	slices.Sort(changes)
	return changes
}

func publicAPI(module *apidiff.Module) *apidiff.Module {
	public := slices.DeleteFunc(slices.Clone(module.Packages), isInternal)
	for _, p := range public {
		inlineAliases(p)
	}
	return &apidiff.Module{Path: module.Path, Packages: public}
}

func isInternal(p *types.Package) bool {
	return p != nil && slices.Contains(strings.Split(p.Path(), "/"), "internal")
}

// inlineAliases declares each internal type that p exports through an alias in p itself, which
// is how an importer sees it. apidiff compares another package's types by name alone: it
// would refuse a harmless move, and miss every later change to the type's fields and methods.
func inlineAliases(p *types.Package) {
	for _, name := range p.Scope().Names() {
		alias, ok := p.Scope().Lookup(name).(*types.TypeName)
		if !ok || !alias.Exported() {
			continue
		}
		if target, ok := types.Unalias(alias.Type()).(*types.Named); ok && isInternal(target.Obj().Pkg()) {
			*target.Obj() = *types.NewTypeName(alias.Pos(), p, name, target)
			for method := range target.Methods() {
				*method = *types.NewFunc(method.Pos(), p, method.Name(), method.Signature())
			}
		}
	}
}
