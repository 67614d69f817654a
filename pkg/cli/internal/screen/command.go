package screen

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Command is a suggestion for a shell, in parts between which a line may break.
type Command []string

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes any text one word of a shell command.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Flag is a flag with its value, as one part of a Command.
func Flag(name, value string) string { return name + " " + Quote(value) }

func (c Command) String() string { return strings.Join(c, " ") }

// MarshalJSON gives the command as one line.
func (c Command) MarshalJSON() ([]byte, error) { return json.Marshal(c.String()) }

// Problem is an error that goes on to list things, one on each line.
type Problem struct {
	Text  string
	Lines []string
	// IsFinding marks a command that did its job, and found what it was asked to fail on.
	IsFinding bool
}

func (p *Problem) Error() string { return p.Text }

// Suggest returns an error that ends with a command to try.
func Suggest(try Command, format string, args ...any) error {
	return &Problem{Text: fmt.Sprintf(format, args...), Lines: []string{try.String()}}
}

// CleanError returns an error that is safe to print.
func CleanError(err error) error {
	if err == nil {
		return nil
	}
	clean := &Problem{Text: Clean(err.Error())}
	if problem, ok := errors.AsType[*Problem](err); ok {
		clean.IsFinding = problem.IsFinding
		for _, line := range problem.Lines {
			clean.Text += "\n  " + Clean(line)
		}
	}
	return clean
}
