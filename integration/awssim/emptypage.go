package awssim

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// emptyPage returns what answers the request with no items and a token for the start, as AWS may when
// a filter rejects all that it has scanned so far. It returns nil unless the request begins a listing.
// Route 53 is left out, since its next page begins with a record that it names.
func (s *service) emptyPage(action string, input any, requestID string) func(http.ResponseWriter) string {
	if input == nil || s.protocol == restProtocol || !beginsListing(action, reflect.ValueOf(input).Elem()) {
		return nil
	}
	return func(w http.ResponseWriter) string {
		output := s.operations[action].output()
		for member, value := range reflect.ValueOf(output).Elem().Fields() {
			if member.Name == "NextToken" || member.Name == "NextMarker" {
				value.Set(reflect.ValueOf(new("0")))
			} else if member.Name == "Truncated" {
				value.Set(reflect.ValueOf(new(true)))
			} else if value.Kind() == reflect.Slice {
				value.Set(reflect.MakeSlice(member.Type, 0, 0))
			}
		}
		w.Header().Set(requestIDHeader, requestID)
		return s.reply(w, action, output)
	}
}

func beginsListing(action string, input reflect.Value) (begins bool) {
	for member, value := range input.Fields() {
		namesItems := slices.ContainsFunc([]string{"Ids", "Names", "Arns"}, func(suffix string) bool { return strings.HasSuffix(member.Name, suffix) })
		switch {
		case member.Name == "NextToken", member.Name == "Marker":
			begins = value.IsNil()
		case (namesItems || action == "DescribeStacks" && member.Name == "StackName") && !value.IsNil():
			return false
		}
	}
	return begins
}
