package aws

import (
	"encoding/xml"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/client"
	"github.com/aws/aws-sdk-go/aws/request"
	queryprotocol "github.com/aws/aws-sdk-go/private/protocol/query"
)

// decodeAs reads each reply into a Page, which has only the fields that the caller needs, and so
// spares the SDK's tree. take must copy the next page's token to the Output, where the SDK looks for it.
func decodeAs[Page, Output any](take func(Page, *Output)) request.Option {
	return func(r *request.Request) {
		r.Handlers.Unmarshal.Swap(queryprotocol.UnmarshalHandler.Name, request.NamedHandler{Fn: func(r *request.Request) {
			var page Page
			if err := xml.NewDecoder(r.HTTPResponse.Body).Decode(&page); err != nil {
				r.Error = awserr.New(request.ErrCodeSerialization, "a page does not decode", err)
				return
			}
			take(page, r.Data.(*Output))
		}})
	}
}

// allPages is the callback for a listing that decodeAs reads.
func allPages[Output any](*Output, bool) bool { return true }

// decodingPages bounds how many pages of listings are decoded at once, over all
// accounts. The SDK builds a tree of a whole page, tens of times its size.
var decodingPages = make(chan struct{}, 2)

// decodingInBackground is the same for scans, whose pages no teardown should queue behind.
var decodingInBackground = make(chan struct{}, 1)

// decodeInTurn queues pages that checkReply has read in full, so a stalled reply holds no other up.
func decodeInTurn(c *client.Client) {
	queue := func(r *request.Request) chan struct{} {
		if inBackground(r.Context()) {
			return decodingInBackground
		}
		return decodingPages
	}
	c.Handlers.Unmarshal.PushFront(func(r *request.Request) {
		if isListing(r) {
			queue(r) <- struct{}{}
		}
	})
	c.Handlers.Unmarshal.PushBack(func(r *request.Request) {
		if isListing(r) {
			<-queue(r)
		}
	})
}

func isListing(r *request.Request) bool { return r.Context().Value(listingKey{}) != nil }
