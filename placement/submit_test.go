package placement_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func placerOn(s fixture.Store) placement.Placer {
	return placement.Placer{Store: s.Store, Commit: s.Commit}
}

func create(id, name string, bytes int64) placement.Submission {
	spec := fixture.Host(id, "", bytes)
	spec.Name = name
	return placement.Submission{Action: placement.Create, Spec: spec}
}

func TestABatchSeesItsEarlierVolumesAndIsAllOrNothing(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"), fixture.Node("n2", "a"))
	batch := []placement.Submission{create("a", "a", 60), create("b", "b", 50), create("c", "c", 50), create("d", "d", 50)}
	before := s.View()
	_, err := placerOn(s).Submit(t.Context(), batch...)
	must.ErrorIs(t, err, volume.NoNode)
	must.ErrorContains(t, err, "submission 3")
	must.EqOp(t, before, s.View())

	receipts, err := placerOn(s).Submit(t.Context(), batch[:3]...)
	must.NoError(t, err)
	for i, node := range []volume.NodeID{"n1", "n2", "n2"} {
		must.Eq(t, placement.Receipt{Action: placement.Create, Volume: batch[i].Spec.Key(), Node: node}, receipts[i])
	}
	_, err = placerOn(s).Submit(t.Context(), batch[0])
	must.ErrorIs(t, err, volume.Exists)
}

func TestAHundredRivalsForTenNodes(t *testing.T) {
	for name, submission := range map[string]func(id string) placement.Submission{
		"one name":     func(id string) placement.Submission { return create(id, "data", 10) },
		"room for one": func(id string) placement.Submission { return create(id, id, 60) },
	} {
		s := fixture.NewStore(t)
		for i := range 10 {
			s.Do(statestore.PutNode{Node: fixture.Node(volume.NodeID(fmt.Sprint("n", i)), "a")})
		}
		var made, refused atomic.Int32
		var rivals sync.WaitGroup
		for i := range 100 {
			rivals.Go(func() {
				if _, err := placerOn(s).Submit(t.Context(), submission(fmt.Sprint("v", i))); err == nil {
					made.Add(1)
				} else if errors.Is(err, volume.NoNode) {
					refused.Add(1)
				}
			})
		}
		rivals.Wait()
		must.Eq(t, []int32{10, 90}, []int32{made.Load(), refused.Load()}, must.Sprint(name))
		for node := range s.View().Nodes() {
			must.EqOp(t, submission("").Spec.MinBytes, s.View().Bytes(node.ID, "mkdir").Used)
		}
	}
}

func TestALostRaceChoosesAndAsksThePolicyAgain(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"), fixture.Node("n2", "b"))
	placer := placerOn(s)
	var zones []string
	placer.Policy = func(_ context.Context, review placement.Review) ([]placement.Finding, error) {
		if zones = append(zones, review.Node.Meta["zone"]); len(zones) == 1 {
			s.Do(statestore.CreateVolume{Spec: fixture.Host("data", review.Spec.Node, 0)})
		}
		return nil, nil
	}
	receipts, err := placer.Submit(t.Context(), create("mine", "data", 0))
	must.NoError(t, err)
	must.EqOp(t, "n2", receipts[0].Node)
	must.Eq(t, []string{"a", "b"}, zones)
}

func TestPolicyLevels(t *testing.T) {
	for _, c := range []struct {
		level            placement.Level
		override, passes bool
	}{
		{placement.Advisory, false, true},
		{placement.SoftMandatory, false, false},
		{placement.SoftMandatory, true, true},
		{placement.HardMandatory, true, false},
		{99, true, false},
	} {
		s := fixture.NewStore(t, fixture.Node("n1", "a"))
		findings := []placement.Finding{{Level: placement.Advisory, Message: "small"}, {Level: c.level, Message: "unlabelled"}}
		placer, submission := placerOn(s), create("data", "data", 0)
		placer.Policy = func(context.Context, placement.Review) ([]placement.Finding, error) { return findings, nil }
		submission.Override = c.override
		receipts, err := placer.Submit(t.Context(), submission)
		_, stored := s.View().Volume(fixture.Key("data"))
		if must.EqOp(t, c.passes, stored); c.passes {
			must.Eq(t, findings, receipts[0].Warnings)
		} else {
			must.ErrorIs(t, err, volume.PolicyDenied)
			must.EqError(t, err, fmt.Sprintf("policy: volume data: %s: unlabelled", c.level))
		}
	}
}

func TestThePolicySeesEveryActionOnBothKinds(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"))
	placer := placerOn(s)
	var seen []string
	placer.Policy = func(_ context.Context, r placement.Review) ([]placement.Finding, error) {
		seen = append(seen, fmt.Sprintf("%s %s on %q, existing %t, node %t", r.Action, r.Spec.Key(), r.Spec.Node, r.Existing != nil, r.Node != nil))
		r.Spec.Capabilities[0].Access = 0
		return nil, nil
	}
	register := placement.Submission{Action: placement.Register, Spec: fixture.CSI("db", volume.SingleNodeWriter), OrUpdate: true}
	grow := create("data", "data", 20)
	grow.Action = placement.Update
	_, err := placer.Submit(t.Context(), register, register, create("data", "data", 10), grow)
	must.NoError(t, err)
	must.Eq(t, []string{
		`register db on "", existing false, node false`, `update db on "", existing true, node false`,
		`create data on "n1", existing false, node true`, `update data on "n1", existing true, node true`,
	}, seen)
	must.EqOp(t, 20, s.Volume("data").Spec.MinBytes)
	must.EqOp(t, volume.SingleNodeWriter, s.Volume("db").Spec.Capabilities[0].Access)
}

func TestSubmitStopsAtAnErrorThatIsNoLostRace(t *testing.T) {
	s, broken := fixture.NewStore(t, fixture.Node("n1", "a")), errors.New("broken")
	before := s.View()
	noLeader, noPolicy := placerOn(s), placerOn(s)
	noLeader.Commit = func(context.Context, ...statestore.Command) (statestore.Result, error) {
		return statestore.Result{}, broken
	}
	noPolicy.Policy = func(context.Context, placement.Review) ([]placement.Finding, error) { return nil, broken }
	for _, placer := range []placement.Placer{noLeader, noPolicy} {
		_, err := placer.Submit(t.Context(), create("data", "data", 0))
		must.ErrorIs(t, err, broken)
	}
	_, err := placement.Placer{}.Submit(t.Context())
	must.Eq(t, []string{"Store", "Commit"}, fixture.BadFields(t, err))
	_, err = placerOn(s).Submit(t.Context(), placement.Submission{})
	must.Eq(t, []string{"Action"}, fixture.BadFields(t, err))
	must.EqOp(t, before, s.View())
}

func TestSubmitGivesUpOnARefusalThatKeepsComing(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"))
	placer := placerOn(s)
	placer.Commit = func(_ context.Context, batch ...statestore.Command) (statestore.Result, error) {
		return s.ApplyAt(s.View().Index()+1, append(batch, statestore.DeleteVolume{Volume: fixture.Key("absent")})...)
	}
	_, err := placer.Submit(t.Context(), create("data", "data", 0))
	must.ErrorIs(t, err, volume.NotFound)
	must.EqOp(t, 11, s.View().Index())
}

func TestAFollowerCatchesUpBeforeItChoosesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := []fingerprint.Node{fixture.Node("n1", "a"), fixture.Node("n2", "a")}
		leader, follower, commits := fixture.NewStore(t, nodes...), fixture.NewStore(t, nodes...), 0
		rival := statestore.CreateVolume{Spec: fixture.Host("data", "n1", 0)}
		leader.Do()
		leader.Do(rival)
		placer := placerOn(follower)
		placer.Commit = func(ctx context.Context, batch ...statestore.Command) (statestore.Result, error) {
			commits++
			return leader.Commit(ctx, batch...)
		}
		w := fixture.Start(t, func(ctx context.Context) ([]placement.Receipt, error) {
			return placer.Submit(ctx, create("mine", "data", 0))
		})
		follower.Do()
		w.StillWaits()
		follower.Do(rival)
		must.NoError(t, w.Returned())
		must.EqOp(t, 2, commits)
		must.EqOp(t, "n2", leader.Volume("mine").Spec.Node)
	})
}

func TestAReceiptSurvivesJSON(t *testing.T) {
	const text = `{"Action":"update","Volume":{"Namespace":"default","ID":"db"},"Warnings":[{"Level":"soft-mandatory","Message":"large"}]}`
	var receipt placement.Receipt
	must.NoError(t, json.Unmarshal([]byte(text), &receipt))
	must.EqOp(t, placement.SoftMandatory, receipt.Warnings[0].Level)
	again, err := json.Marshal(receipt)
	must.NoError(t, err)
	must.EqOp(t, text, string(again))
}
