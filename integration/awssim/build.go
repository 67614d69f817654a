package awssim

import (
	"slices"
	"strings"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

// builder makes a stack's resources match a template, and can take that back.
type builder struct {
	region *Region
	stack  *stack
	byID   map[string]*member
	undo   []func()
	before baseline

	members []*member
	kept    map[string]bool // the logical ids updated in place
	outputs []tag
	failure string
}

// build stops at the first resource that fails. An injected failure hits the last one.
func (r *Region) build(s *stack, t *template, injected string) *builder {
	b := &builder{region: r, stack: s, byID: map[string]*member{}, kept: map[string]bool{}, before: r.baselineOf(s)}
	previous := map[string]*thing{}
	for _, m := range s.members {
		if m.thing != nil && r.storeOf(m.kind).things[m.thing.id] == m.thing {
			previous[m.logicalID] = m.thing
		}
	}
	for i, id := range t.order {
		d := t.Resources[id]
		m := &member{logicalID: id, kind: d.Type, needs: t.needs[id], retain: d.DeletionPolicy == "Retain", serial: uint64(i)}
		b.members, b.byID[id] = append(b.members, m), m
		verb := "create"
		if previous[id] != nil {
			verb = "update"
		}
		var reason string
		if injected != "" && i == len(t.order)-1 {
			reason = injected
		} else if err := b.realise(m, d, previous[id]); err != nil {
			reason = err.statusReason()
		}
		if reason != "" {
			s.note(m, strings.ToUpper(verb)+"_FAILED", reason)
			b.failure = "The following resource(s) failed to " + verb + ": [" + id + "]."
			return b
		}
		if verb == "create" {
			s.note(m, cfn.ResourceStatusCreateComplete, "")
		} else {
			s.note(m, cfn.ResourceStatusUpdateComplete, "")
		}
	}
	outputs := Tags{}
	for name, output := range t.Outputs {
		outputs[name] = text(evaluate(output.Value, b.lookup))
	}
	b.outputs = tagList(outputs)
	return b
}

func (b *builder) realise(m *member, d definition, old *thing) *refusal {
	r := b.region
	properties, _ := evaluate(d.Properties, b.lookup).(map[string]any)
	t, rules, err := r.draft(b.stack, m.logicalID, d.Type, properties)
	if err != nil {
		return err
	}
	if err := r.place(t); err != nil {
		return err
	}
	inPlace, err := b.review(t, old, properties)
	if err != nil {
		return err
	}
	if inPlace {
		b.kept[m.logicalID] = true
		b.update(old, t)
	} else {
		if err := r.create(t); err != nil {
			return err
		}
		b.undo = append(b.undo, func() { r.storeOf(t.kind).remove(t) })
	}
	m.thing = t
	for _, rule := range rules {
		if err := r.place(rule); err != nil {
			return err
		}
		b.addPart(t, rule)
	}
	return nil
}

// replaces reports a change of what a thing is, whatever its type's create-only properties say.
func replaces(t, old *thing) bool {
	return t.kind != old.kind || t.vpc != old.vpc || t.cidr != old.cidr || t.name != old.name ||
		t.public != old.public || t.kind == KindSubnet && t.zone != old.zone
}

func (b *builder) update(old, t *thing) {
	home := b.region.storeOf(t.kind)
	t.id, t.serial, t.state = old.id, old.serial, old.state
	// CloudFormation writes the keys that it manages or used to, and leaves the others alone.
	t.added = without(old.added, slices.Concat(old.tags, old.inherited, t.tags, t.inherited))
	home.drop(old)
	home.add(t)
	b.undo = append(b.undo, func() {
		home.drop(t)
		home.add(old)
	})
	if t.kind != KindSecurityGroup && slices.Equal(t.uses, old.uses) {
		return
	}
	// A rule that someone else added stays.
	for _, part := range only(home.children(t.id), func(c *thing) bool { return c.implicit && c.stack != nil }) {
		home.drop(part)
		b.undo = append(b.undo, func() { home.add(part) })
	}
	for _, part := range b.region.partsOf(t) {
		b.addPart(t, part)
	}
}

func (b *builder) addPart(parent, part *thing) {
	b.region.addPart(parent, part)
	b.undo = append(b.undo, func() { b.region.storeOf(part.kind).drop(part) })
}

func (b *builder) revert() {
	for _, undo := range slices.Backward(b.undo) {
		undo()
	}
}

func (b *builder) lookup(id, attribute string) any {
	switch id {
	case "AWS::AccountId":
		return b.region.account.id
	case "AWS::Partition":
		return "aws"
	case "AWS::Region":
		return b.region.name
	case "AWS::StackId":
		return b.stack.id
	case "AWS::StackName":
		return b.stack.name
	case "AWS::URLSuffix":
		return "amazonaws.com"
	}
	if m := b.byID[id]; m == nil || m.thing == nil {
		return "${" + id + "." + attribute + "}" // not known until it is made
	}
	return b.region.attribute(b.byID[id].thing, attribute)
}
