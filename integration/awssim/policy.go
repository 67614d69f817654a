package awssim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Policy is an IAM policy document. It remembers which of its actions have
// allowed a call, in every simulator that it is given to.
type Policy struct {
	text       string
	statements []statement
	used       sync.Map // of grant
}

// grant is one entry of a statement's Action.
type grant struct{ statement, action int }

type statement struct {
	Sid, Effect                              string
	Principal                                words
	Action, NotAction, Resource, NotResource words
	Condition                                map[string]map[string]words
}

// words is a value, a list of values, or a Principal's map of either.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	var value any
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		return err
	}
	byType, isMap := value.(map[string]any)
	if !isMap {
		*w = texts(value)
	}
	for _, principals := range byType {
		*w = append(*w, texts(principals)...)
	}
	return nil
}

func decodeStrictly(data []byte, into any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, into) // for its message
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

var actionPattern = regexp.MustCompile(`^(\*|[a-zA-Z0-9-]+:[a-zA-Z0-9*?]+)$`)

// ParsePolicy reads a policy document. It refuses what it could not evaluate,
// such as a policy variable or a condition key that no simulated call sets.
func ParsePolicy(document string) (*Policy, error) {
	var doc struct {
		Version, ID string
		Statement   json.RawMessage
	}
	if err := decodeStrictly([]byte(document), &doc); err != nil {
		return nil, fmt.Errorf("reading a policy: %w", err)
	}
	if !bytes.HasPrefix(doc.Statement, []byte("[")) {
		doc.Statement = slices.Concat([]byte("["), doc.Statement, []byte("]"))
	}
	p := &Policy{text: document}
	if err := decodeStrictly(doc.Statement, &p.statements); err != nil {
		return nil, fmt.Errorf("reading a policy's statements: %w", err)
	}
	if len(p.statements) == 0 || strings.Contains(document, "${") {
		return nil, fmt.Errorf("a policy needs a statement, and cannot use variables")
	}
	for i, s := range p.statements {
		if err := s.check(); err != nil {
			return nil, fmt.Errorf("statement %d of a policy: %w", i+1, err)
		}
	}
	return p, nil
}

func (s statement) check() error {
	switch {
	case s.Effect != "Allow" && s.Effect != "Deny":
		return fmt.Errorf("the effect %q is neither Allow nor Deny", s.Effect)
	case (len(s.Action) == 0) == (len(s.NotAction) == 0):
		return fmt.Errorf("it needs either Action or NotAction")
	case len(s.Principal) == 0 && (len(s.Resource) == 0) == (len(s.NotResource) == 0):
		return fmt.Errorf("it needs either Resource or NotResource")
	}
	for _, action := range slices.Concat(s.Action, s.NotAction) {
		if !actionPattern.MatchString(action) {
			return fmt.Errorf("%q is not an action", action)
		}
	}
	for operator, keys := range s.Condition {
		for key := range keys {
			if err := checkCondition(operator, key); err != nil {
				return err
			}
		}
	}
	return nil
}

var jsonBlock = regexp.MustCompile("(?ms)^ *```json *\n(.*?)^ *```")

// PoliciesIn reads, in order, the identity policies in a Markdown page's fenced
// JSON blocks. It passes over blocks without a Statement, and those with a Principal.
func PoliciesIn(markdown string) ([]*Policy, error) {
	var policies []*Policy
	for i, block := range jsonBlock.FindAllStringSubmatch(markdown, -1) {
		if !strings.Contains(block[1], `"Statement"`) || strings.Contains(block[1], `"Principal"`) {
			continue
		}
		p, err := ParsePolicy(block[1])
		if err != nil {
			return nil, fmt.Errorf("JSON block %d: %w", i+1, err)
		}
		policies = append(policies, p)
	}
	return policies, nil
}

// Unused lists, as the document spells them, the allowed actions that no call has needed.
func (p *Policy) Unused() []string {
	var unused []string
	for i, s := range p.statements {
		for j, action := range s.Action {
			if _, used := p.used.Load(grant{i, j}); !used && s.Effect == "Allow" {
				unused = append(unused, action)
			}
		}
	}
	return unused
}

// judge says whether a statement of the policies allows the request, and whether one denies it.
func judge(a ask, policies ...*Policy) (allowed, denied bool) {
	action := strings.ToLower(a.action)
	isAction := func(pattern string) bool { return glob(strings.ToLower(pattern), action) }
	for _, p := range policies {
		for i, s := range p.statements {
			named := slices.ContainsFunc(s.Action, isAction) || len(s.NotAction) > 0 && !slices.ContainsFunc(s.NotAction, isAction)
			if !named || !s.covers(a) {
				continue
			}
			allowed, denied = allowed || s.Effect == "Allow", denied || s.Effect == "Deny"
			for j, pattern := range s.Action {
				if isAction(pattern) {
					p.used.Store(grant{i, j}, true)
				}
			}
		}
	}
	return allowed, denied
}

func (s statement) covers(a ask) bool {
	isResource := func(pattern string) bool { return glob(pattern, a.resource) }
	isCaller := func(principal string) bool {
		return slices.Contains([]string{"*", a.who.account, "arn:aws:iam::" + a.who.account + ":root", a.who.principal()}, principal)
	}
	if len(s.Resource) > 0 && !slices.ContainsFunc(s.Resource, isResource) || slices.ContainsFunc(s.NotResource, isResource) ||
		len(s.Principal) > 0 && !slices.ContainsFunc(s.Principal, isCaller) {
		return false
	}
	for operator, keys := range s.Condition {
		for key, wanted := range keys {
			if !holds(operator, wanted, a.values(key)) {
				return false
			}
		}
	}
	return true
}

// glob matches as IAM does: * is any text and ? any one character.
func glob(pattern, value string) bool {
	for ; pattern != ""; pattern, value = pattern[1:], value[1:] {
		if pattern[0] == '*' {
			for skip := len(value); skip >= 0; skip-- {
				if glob(pattern[1:], value[skip:]) {
					return true
				}
			}
			return false
		}
		if value == "" || pattern[0] != '?' && pattern[0] != value[0] {
			return false
		}
	}
	return value == ""
}
