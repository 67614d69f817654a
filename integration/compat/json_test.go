package compat

import (
	"cmp"
	"errors"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

// No run prints every optional field, so this test reads them from the types. TestTeardowns compares real output.
func TestJSONFields(t *testing.T) {
	baseline, current := versions(t)
	gone, err := goneJSONFields(loadPkg(t, baseline.tree), loadPkg(t, current.tree))
	e2e.Must(t, err)
	for _, field := range gone {
		t.Error("gone:", field)
	}
}

// goneJSONFields compares each document with the later type that is most like
// it, because a type can be renamed or moved without a change to its JSON.
func goneJSONFields(before, after *apidiff.Module) (gone []string, err error) {
	earlier, later := documentsOf(before), documentsOf(after)
	if len(earlier) == 0 {
		return nil, errors.New("the baseline has no type with JSON tags")
	}
	for name, document := range earlier {
		fewest := document.goneIn(newSurface())
		for _, candidate := range later {
			if missing := document.goneIn(candidate); len(missing) < len(fewest) {
				fewest = missing
			}
		}
		for _, field := range fewest {
			gone = append(gone, name+field)
		}
	}
	slices.Sort(gone)
	return gone, nil
}

// documentsOf returns the fields of each struct that has JSON tags, by the struct's name.
func documentsOf(module *apidiff.Module) map[string]surface {
	documents := map[string]surface{}
	for _, p := range module.Packages {
		for _, name := range p.Scope().Names() {
			if declared, ok := p.Scope().Lookup(name).(*types.TypeName); ok && hasJSONTags(declared.Type()) {
				fields := newSurface()
				fields.addType("", declared.Type(), nil)
				documents[strings.TrimPrefix(p.Path(), module.Path+"/")+"."+name] = fields
			}
		}
	}
	return documents
}

func hasJSONTags(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < fields.NumFields(); i++ {
		if reflect.StructTag(fields.Tag(i)).Get("json") != "" {
			return true
		}
	}
	return false
}

// addType follows the rules of encoding/json. It stops at a type that contains itself.
func (s surface) addType(path string, t types.Type, enclosing []types.Type) {
	if types.NewMethodSet(types.NewPointer(t)).Lookup(nil, "MarshalJSON") != nil {
		s.addf("%s: custom encoding", path)
		return
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		s.addType(path, t.Elem(), enclosing)
	case *types.Slice:
		s.addType(path+"[]", t.Elem(), enclosing)
	case *types.Map:
		s.addType(path+".*", t.Elem(), enclosing)
	case *types.Struct:
		if slices.Contains(enclosing, types.Type(t)) {
			s.addf("%s: recursive", path)
		} else {
			s.addStruct(path, t, append(enclosing, t))
		}
	case *types.Basic:
		if t.Info()&types.IsNumeric != 0 {
			s.addf("%s: number", path)
		} else {
			s.addf("%s: %s", path, t.Name())
		}
	default:
		s.Insert(path)
	}
}

func (s surface) addStruct(path string, t *types.Struct, enclosing []types.Type) {
	for i := range t.NumFields() {
		field := t.Field(i)
		name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
		switch {
		case field.Embedded() && name == "":
			s.addType(path, field.Type(), enclosing)
		case field.Exported() && name != "-":
			s.addType(path+"."+cmp.Or(name, field.Name()), field.Type(), enclosing)
		}
	}
}
