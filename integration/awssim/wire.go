package awssim

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
)

// field is a member of an SDK struct, with its names on the wire.
type field struct {
	index                    int
	name, ec2Name, item, loc string
	flat                     bool // a list whose elements have no element around them
}

var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		if !f.IsExported() {
			continue
		}
		name := cmp.Or(f.Tag.Get("locationName"), f.Name)
		fields = append(fields, field{
			index:   i,
			name:    name,
			ec2Name: cmp.Or(f.Tag.Get("queryName"), strings.ToUpper(name[:1])+name[1:]),
			item:    cmp.Or(f.Tag.Get("locationNameList"), "member"),
			loc:     cmp.Or(f.Tag.Get("location"), f.Tag.Get("xmlAttribute")),
			flat:    f.Tag.Get("flattened") != "",
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

// form is a query request, with its dotted keys split into a tree.
type form struct {
	value    string
	children map[string]*form
}

func newForm(values url.Values) *form {
	root := &form{}
	for key := range values {
		node := root
		for part := range strings.SplitSeq(key, ".") {
			if node.children == nil {
				node.children = map[string]*form{}
			}
			if node.children[part] == nil {
				node.children[part] = &form{}
			}
			node = node.children[part]
		}
		node.value = values.Get(key)
	}
	return root
}

// decode fills v. Lists nest their elements under item, except in EC2's dialect.
func (f *form) decode(v reflect.Value, item string, ec2 bool) *refusal {
	if f == nil {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return f.decode(v.Elem(), item, ec2)
	case reflect.Struct:
		for _, member := range fieldsOf(v.Type()) {
			name := member.name
			if ec2 {
				name = member.ec2Name
			}
			if err := f.children[name].decode(v.Field(member.index), member.item, ec2); err != nil {
				return err
			}
		}
	case reflect.Slice:
		elements := f.children
		if nested := f.children[item]; !ec2 && nested != nil {
			elements = nested.children
		}
		v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
		for i := range v.Len() {
			// The SDK sends nothing for an empty element, which leaves a gap in the numbers.
			element := cmp.Or(elements[strconv.Itoa(i+1)], &form{})
			if err := element.decode(v.Index(i), "member", ec2); err != nil {
				return err
			}
		}
	case reflect.String:
		v.SetString(f.value)
	default:
		if _, err := fmt.Sscan(f.value, v.Addr().Interface()); err != nil {
			return invalid("Malformed value %q", f.value)
		}
	}
	return nil
}

// encodeXML writes v as the element name. List elements are called item.
func encodeXML(b *bytes.Buffer, name, item string, v reflect.Value) {
	if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil() {
		return
	}
	v = reflect.Indirect(v)
	b.WriteString("<" + name + attributesOf(v) + ">")
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		b.WriteString(v.Interface().(time.Time).UTC().Format("2006-01-02T15:04:05.000Z"))
	case v.Kind() == reflect.Struct:
		for _, member := range fieldsOf(v.Type()) {
			if f := v.Field(member.index); member.flat {
				for i := range f.Len() {
					encodeXML(b, member.name, "member", f.Index(i))
				}
			} else if member.loc == "" {
				encodeXML(b, member.name, member.item, f)
			}
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			encodeXML(b, item, "member", v.Index(i))
		}
	case v.Kind() == reflect.String:
		b.WriteString(escape(v.String()))
	default:
		fmt.Fprint(b, v.Interface())
	}
	b.WriteString("</" + name + ">")
}

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder cannot fail
	return b.String()
}

// optional is a string member that is left out when empty.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func each[T, U any](in []T, convert func(T) U) []U {
	out := make([]U, len(in))
	for i, v := range in {
		out[i] = convert(v)
	}
	return out
}
