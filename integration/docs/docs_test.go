// Package docs_test checks the manual against the code and against itself.
package docs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../.."

var (
	codeName = regexp.MustCompile(`^Code[A-Z]`)
	codeRow  = regexp.MustCompile("(?m)^\\| `(\\w+)` \\|")
	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inline   = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestTroubleshootingHasEveryReasonCodeAndNoOther(t *testing.T) {
	_, section, _ := strings.Cut(prose(t, filepath.Join(root, "docs", "troubleshooting.md")), "\n## Reason codes\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented []string
	for _, row := range codeRow.FindAllStringSubmatch(section, -1) {
		documented = append(documented, row[1])
	}
	declared := slices.Concat(codesIn(t, "pkg"), codesIn(t, "service"))
	if len(declared) == 0 {
		t.Fatal("found no Code constant")
	}

	for _, code := range declared {
		if !slices.Contains(documented, code) {
			t.Errorf("%s is not documented", code)
		}
	}
	for _, code := range documented {
		if !slices.Contains(declared, code) {
			t.Errorf("%s is documented, but no Code constant has that value", code)
		}
	}
}

func codesIn(t *testing.T, dir string) (codes []string) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join(root, dir), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && codeName.MatchString(spec.Names[0].Name) && !isReexport(spec) {
				codes = append(codes, stringOf(t, path, spec))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return codes
}

// isReexport is true for a constant that repeats one of an internal package, where it is found too.
func isReexport(spec *ast.ValueSpec) bool {
	return slices.ContainsFunc(spec.Values, func(value ast.Expr) bool {
		other, ok := value.(*ast.SelectorExpr)
		return ok && other.Sel.Name == spec.Names[0].Name
	})
}

func stringOf(t *testing.T, path string, spec *ast.ValueSpec) string {
	t.Helper()
	if len(spec.Values) == 1 {
		if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
			if text, err := strconv.Unquote(literal.Value); err == nil {
				return text
			}
		}
	}
	t.Fatalf("%s: %s is not one string literal", path, spec.Names[0])
	return ""
}

func TestRelativeLinksResolve(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		for _, match := range link.FindAllStringSubmatch(inline.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(match[1], ":") {
				continue
			}
			target, anchor, _ := strings.Cut(match[1], "#")
			path := page
			if target != "" {
				path = filepath.Join(filepath.Dir(page), target)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %s leads nowhere", page, match[1])
			} else if anchor != "" && !slices.Contains(anchors(t, path), anchor) {
				t.Errorf("%s: %s names no heading", page, match[1])
			}
		}
	}
}

// anchors are those that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (slugs []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		slugs = append(slugs, strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}

// prose is a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Error(err)
	}
	return fenced.ReplaceAllString(string(content), "")
}
