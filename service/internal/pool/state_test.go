package pool

import "testing"

func TestACopyThatCannotBeMadeAgainNeedsAPerson(t *testing.T) {
	p := &Pool{Machine: Pair{Old: Empty(OldMachinePool), Copy: Empty(NewMachinePool)}, AzureName: "workers"}
	SetStage(p.Machine.Old, StageCommitted)
	if got := p.Unverified(); got == nil || got.Code != CodeInfrastructureMissing || !got.NeedsPerson {
		t.Errorf("got %+v", got)
	}
}
