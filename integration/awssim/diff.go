package awssim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

// baseline is a stack as it stands, to compare a template with.
type baseline struct {
	template *template
	builder  *builder
}

func (r *Region) baselineOf(s *stack) baseline {
	b := baseline{&template{}, &builder{region: r, stack: s, byID: map[string]*member{}}}
	if len(s.members) > 0 {
		b.template, _ = parseTemplate(s.body.String()) // it parsed when the stack took it
	}
	for _, m := range s.members {
		b.builder.byID[m.logicalID] = m
	}
	return b
}

func (b baseline) evaluate(d definition) map[string]any {
	properties, _ := evaluate(d.Properties, b.builder.lookup).(map[string]any)
	return properties
}

// stringly turns every scalar into text, since CloudFormation does not tell 1 from "1".
func stringly(value any) any {
	switch v := value.(type) {
	case nil:
		return nil
	case []any:
		return each(v, stringly)
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, element := range v {
			out[key] = stringly(element)
		}
		return out
	}
	return text(value)
}

func changedProperties(before, after map[string]any) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return only(slices.Compact(names), func(name string) bool { return !reflect.DeepEqual(stringly(before[name]), stringly(after[name])) })
}

// review decides whether a resource is updated in place or made anew, and whether AWS would let it be.
func (b *builder) review(t, old *thing, properties map[string]any) (inPlace bool, err *refusal) {
	r := b.region
	if old == nil {
		return false, r.admitNew(t, properties)
	}
	before := b.before.evaluate(b.before.template.Resources[t.logicalID])
	changed := changedProperties(before, properties)
	nameProperty := resourceTypes[t.kind].name
	hasUniqueName := listed(handlers[t.kind].createOnly, nameProperty)
	generated := hasUniqueName && properties[nameProperty] == nil
	if generated && before[nameProperty] == nil {
		t.name = old.name
	}
	switch {
	case !replaces(t, old) && !slices.ContainsFunc(changed, func(name string) bool { return listed(handlers[t.kind].createOnly, name) }):
		t.address, t.far = old.address, old.far
		if err := r.permitUpdate(t, old, changed); err != nil || t.target == old.target {
			return true, err
		}
		return true, r.checkRouteTarget(t)
	case generated:
		t.name = fmt.Sprintf("%.20s-%x", t.logicalID, r.sim.serial.Add(1))
	case hasUniqueName && t.name == old.name:
		return false, invalid("CloudFormation cannot update a stack when a custom-named resource requires replacing. Rename %s and update the stack again.", t.name)
	}
	return false, r.admitNew(t, properties)
}

func (r *Region) admitNew(t *thing, properties map[string]any) *refusal {
	if err := r.permitCreate(t, properties); err != nil || t.kind != KindPeering {
		return err
	}
	return r.acceptPeering(t, properties)
}

// changes lists what an update would do, as a change set does.
func (r *Region) changes(s *stack, t *template, tags []tag) []*cfn.ResourceChange {
	before := r.baselineOf(s)
	var changes []*cfn.ResourceChange
	modified := map[string]*cfn.ResourceChange{}
	for _, id := range t.order {
		c := &cfn.ResourceChange{LogicalResourceId: &id, ResourceType: new(string(t.Resources[id].Type)), Action: new(cfn.ChangeActionAdd)}
		if m := before.builder.byID[id]; m != nil {
			c.Action, c.PhysicalResourceId = new(cfn.ChangeActionModify), m.physicalID()
			if c.Details = before.details(id, t.Resources[id], !slices.Equal(tags, s.tags), modified); len(c.Details) == 0 {
				continue
			}
			summarise(c)
			modified[id] = c
		}
		changes = append(changes, c)
	}
	for _, m := range s.members {
		if _, kept := t.Resources[m.logicalID]; !kept {
			changes = append(changes, &cfn.ResourceChange{
				LogicalResourceId: &m.logicalID, PhysicalResourceId: m.physicalID(), ResourceType: new(string(m.kind)), Action: new(cfn.ChangeActionRemove),
			})
		}
	}
	return changes
}

func (b baseline) details(id string, d definition, retagged bool, modified map[string]*cfn.ResourceChange) []*cfn.ResourceChangeDetail {
	var details []*cfn.ResourceChangeDetail
	add := func(property, evaluation, source, cause string) {
		details = append(details, &cfn.ResourceChangeDetail{
			Target: targetFor(d.Type, property), Evaluation: &evaluation, ChangeSource: optional(source), CausingEntity: optional(cause),
		})
	}
	for _, name := range changedProperties(b.evaluate(b.template.Resources[id]), b.evaluate(d)) {
		add(name, cfn.EvaluationTypeStatic, cfn.ChangeSourceDirectModification, "")
	}
	if retagged && handlers[d.Type].tag != "" {
		add("Tags", cfn.EvaluationTypeStatic, "", "")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		evaluate(d.Properties[name], func(other, attribute string) any {
			switch c := modified[other]; {
			case c == nil:
			case attribute != "":
				// CloudFormation cannot tell whether any change to a resource changes its attributes.
				add(name, cfn.EvaluationTypeDynamic, cfn.ChangeSourceResourceAttribute, other+"."+attribute)
			case *c.Replacement == cfn.ReplacementTrue:
				add(name, cfn.EvaluationTypeStatic, cfn.ChangeSourceResourceReference, other)
			case *c.Replacement == cfn.ReplacementConditional:
				add(name, cfn.EvaluationTypeDynamic, cfn.ChangeSourceResourceReference, other)
			}
			return ""
		})
	}
	return details
}

func targetFor(kind Kind, property string) *cfn.ResourceTargetDefinition {
	target := &cfn.ResourceTargetDefinition{Attribute: new(cfn.ResourceAttributeProperties), Name: &property, RequiresRecreation: new(cfn.RequiresRecreationNever)}
	switch {
	case property == "Tags":
		target.Attribute, target.Name = new(cfn.ResourceAttributeTags), nil
	case listed(handlers[kind].createOnly, property):
		target.RequiresRecreation = new(cfn.RequiresRecreationAlways)
	case listed(handlers[kind].conditional, property):
		target.RequiresRecreation = new(cfn.RequiresRecreationConditionally)
	}
	return target
}

// summarise derives a change's scope and replacement from its details.
func summarise(c *cfn.ResourceChange) {
	replacement := cfn.ReplacementFalse
	for _, d := range c.Details {
		if !slices.ContainsFunc(c.Scope, func(s *string) bool { return *s == *d.Target.Attribute }) {
			c.Scope = append(c.Scope, d.Target.Attribute)
		}
		switch recreation := *d.Target.RequiresRecreation; {
		case recreation == cfn.RequiresRecreationAlways && *d.Evaluation == cfn.EvaluationTypeStatic:
			replacement = cfn.ReplacementTrue
		case recreation != cfn.RequiresRecreationNever && replacement == cfn.ReplacementFalse:
			replacement = cfn.ReplacementConditional
		}
	}
	c.Replacement = &replacement
}

func destructive(changes []*cfn.ResourceChange) bool {
	return slices.ContainsFunc(changes, func(c *cfn.ResourceChange) bool {
		return *c.Action == cfn.ChangeActionRemove || c.Replacement != nil && *c.Replacement == cfn.ReplacementTrue
	})
}
