package screen

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCleanKeepsTextAndDropsControl(t *testing.T) {
	for given, want := range map[string]string{
		"größe 日本語 <&>":        "größe 日本語 <&>",
		"a\r\n\tb":             "a   b",
		"\x1b[2J\u009b\x7f":    "\ufffd[2J\ufffd\ufffd",
		"\u202e\u2066\u200f":   "\ufffd\ufffd\ufffd",
		"\u2028 and bad \x9b.": "\ufffd and bad \ufffd.",
	} {
		var out bytes.Buffer
		var decoded string
		if err := JSON(&out, given); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &decoded); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{want, want}, []string{Clean(given), decoded}); diff != "" {
			t.Errorf("%q as text and as JSON (-want +got):\n%s", given, diff)
		}
	}
}

func TestAWrappedCommandReachesTheShellUnchanged(t *testing.T) {
	words := []string{"", "two  spaces", "it's", "$(echo no)", "`echo no`", `back\slash`, "*", "~", strings.Repeat("long", 30), "a=b,c"}
	command := Command{"printf '%s|'"}
	for _, word := range words {
		command = append(command, Quote(word))
	}
	var script bytes.Buffer
	New(&script).Indented().Command(command)
	got, err := exec.CommandContext(t.Context(), "sh", "-c", script.String()).Output()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Join(words, "|")+"|", string(got)); diff != "" {
		t.Errorf("arguments of\n%s(-want +got):\n%s", &script, diff)
	}
}

func TestOnlyATerminalThatWantsItGetsColour(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	got := []bool{New(terminal).colour, New(&bytes.Buffer{}).colour}
	t.Setenv("NO_COLOR", "1")
	if diff := cmp.Diff([]bool{true, false, false}, append(got, New(terminal).colour)); diff != "" {
		t.Errorf("colour on a terminal, in a buffer and with NO_COLOR (-want +got):\n%s", diff)
	}
}

func TestLayout(t *testing.T) {
	tests := map[string]struct {
		colour bool
		draw   func(Page)
		want   string
	}{
		"a branch wraps beside its line": {
			draw: func(p Page) { p.Branch(false, "one two three four five six seven eight nine").Say("below") },
			want: "├─ one two three four five six seven\n│  eight nine\n│  below\n",
		},
		"a wide table moves its last column down": {
			draw: func(p Page) { p.Table([][]string{{"1h", "a-rather-long-name", "and a rather long reason"}}) },
			want: "1h  a-rather-long-name\n      and a rather long reason\n",
		},
		"a pipe gets no colour":     {draw: func(p Page) { p.In(Red).Say("held") }, want: "held\n"},
		"a terminal gets only ours": {colour: true, draw: func(p Page) { p.In(Red).Say("\x1b[5m") }, want: "\x1b[31m\ufffd[5m\x1b[0m\n"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			tc.draw(Page{out: &out, width: 40, colour: tc.colour})
			if diff := cmp.Diff(tc.want, out.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
