package expression_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/service/internal/guard/expression"
)

func TestNames(t *testing.T) {
	object := map[string]any{"spec": map[string]any{"one": " db ", "far": "other/db", "size": int64(3), "none": nil, "lists": []any{[]any{"a"}, []any{"b", ""}}}}
	for text, want := range map[string]string{
		"object.spec.one":                    "[home/db]",
		"[object.spec.far, object.spec.one]": "[other/db home/db]",
		"'/db'":                              "[home/db]",
		"object.spec.lists":                  "[home/a home/b]",
		"object.spec.none":                   "[]",
		"object.spec.?absent":                "[]",
		"object.spec.?far":                   "[other/db]",
		"url('https://db.example.com').getHostname()": "[home/db.example.com]",

		"object.spec.absent":               "no such key: absent",
		"object.spec.size":                 "gives a int where a name must be",
		"'a/b/c'":                          "more than one slash",
		"lists.range(1001).map(i, 'name')": "more than 1000 names",
		"lists.range(1000).map(i, lists.range(1000).map(j, ''))": "cost limit exceeded",
		"object.spec.one == 'db'":                                "gives a bool, and must give a list of names",
		"object.spec.one +":                                      "line 1, column 18",
	} {
		names, err := expression.NewNames(text)
		got := fmt.Sprint(err)
		if err == nil {
			found, err := names.Of(object, "home")
			if got = fmt.Sprint(found); err != nil {
				got = err.Error()
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestAConditionThatGivesNoBoolFails(t *testing.T) {
	condition, err := expression.NewCondition("object.enabled")
	if err != nil {
		t.Fatal(err)
	}
	if holds, err := condition.Holds(map[string]any{"enabled": "false"}); err == nil {
		t.Errorf("a string was taken for %t", holds)
	}
}
