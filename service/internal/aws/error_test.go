package aws

import (
	"testing"

	"github.com/aws/aws-sdk-go/aws/awserr"
)

func TestARejectedSignatureDoesNotShowTheSessionToken(t *testing.T) {
	message := "No match.\n\nThe Canonical String for this request should have been\n'POST\n/\n\nx-amz-security-token:dummy\n'"
	err := &callError{call: "sts:AssumeRole", cause: awserr.New("SignatureDoesNotMatch", message, nil)}
	reason, _ := (&Pool{}).Explain(err)
	equal(t, "AWS denied sts:AssumeRole (SignatureDoesNotMatch): No match.", reason.Message)
	equal(t, "sts:AssumeRole: SignatureDoesNotMatch: No match.", err.Error())
}
