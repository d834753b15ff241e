package storetest

import (
	"context"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The habits that only a whole scheduler can have.
const (
	neverMounts       habit = "never mounts"
	unpinsWhenRefused habit = "unpins whenever it is refused"
	disownsIdle       habit = "disowns the volumes of a job that has ended"
	collectsIdle      habit = "force-deletes idle volumes"
	forgetsExited     habit = "forgets an alloc in place of releasing it"
	leaksScratch      habit = "leaks scratch by forgetting what has nothing to unmount"
	neverRetires      habit = "never retires a replica"
	fencesLostNodes   habit = "fences a node once it is lost"
	triesFewNodes     habit = "looks at the first 64 nodes only"
	neverTellsTasks   habit = "stops claims and not tasks"
	skipsClaimless    habit = "waits for CanStart of an alloc with no requests"
	keepsNoStore      habit = "has a new store after a restart"
)

// planner keeps no state and has no resources. It does all its work in one plan and one batch.
type planner struct {
	habit habit
	world *World
	store *statestore.Store
}

func (h habit) openPlanner(world *World) (Scheduler, error) {
	p := &planner{habit: h, world: world, store: world.MemoryStore()}
	if h == keepsNoStore {
		p.store = statestore.New()
	}
	return Scheduler{Store: p.store, Schedule: p.schedule}, nil
}

func (p *planner) schedule(ctx context.Context) error {
	tasks := p.world.Tasks()
	plan := feasibility.NewPlan(p.store.View())
	if p.habit != neverMounts {
		plan.Mounting()
	}
	for _, task := range tasks {
		if task.State == Unwanted {
			if err := plan.Stop(task.ID); err != nil {
				return err
			}
		}
	}
	chosen, afterwards, err := p.place(plan, tasks)
	if err != nil {
		return err
	}
	if _, err := p.world.Commit(ctx, slices.Concat(plan.Commands(), afterwards, p.tidy(tasks))...); err != nil {
		return err
	}
	for _, task := range tasks {
		if task.State == Unwanted && p.habit != neverTellsTasks {
			p.world.Stop(task.ID)
		}
		if node := chosen[task.ID]; node != "" && p.mayStart(task.Alloc) {
			p.world.Start(task.ID, node)
		}
	}
	return nil
}

func (p *planner) mayStart(alloc claims.Alloc) bool {
	switch p.habit {
	case startsOnCommit:
		return true
	case skipsClaimless:
		return p.store.View().CanStart(alloc.ID)
	}
	return p.store.View().MayStart(alloc)
}

// place returns the node of each wanted task that has one, and any commands to follow the plan.
func (p *planner) place(plan *feasibility.Plan, tasks []Task) (map[volume.AllocID]volume.NodeID, []statestore.Command, error) {
	chosen := map[volume.AllocID]volume.NodeID{}
	var afterwards []statestore.Command
	for _, task := range where(tasks, func(t Task) bool { return t.State == Wanted }) {
		if own := p.store.View().ClaimsOfAlloc(task.ID); len(own) > 0 {
			chosen[task.ID] = own[0].Node
			continue
		}
		node := p.choose(plan.Match(task.Alloc))
		if node == "" {
			if p.habit == unpinsWhenRefused {
				afterwards = append(afterwards, statestore.Unpin{Replica: task.Replica()})
			}
			continue
		}
		if err := plan.Place(task.Alloc, node); err != nil {
			return nil, nil, err
		}
		chosen[task.ID] = node
	}
	return chosen, afterwards, nil
}

func (p *planner) choose(match *feasibility.Match) volume.NodeID {
	if p.habit == triesFewNodes {
		nodes := slices.Collect(p.store.View().Nodes())
		for _, node := range nodes[:min(len(nodes), pageSize)] {
			if match.Fits(node.ID) {
				return node.ID
			}
		}
		return ""
	}
	for node := range match.Nodes() {
		return node
	}
	return ""
}

// tidy releases what has ended, and fences what is off.
func (p *planner) tidy(tasks []Task) (batch []statestore.Command) {
	view := p.store.View()
	for _, task := range tasks {
		own := view.ClaimsOfAlloc(task.ID)
		switch {
		case len(own) == 0:
		case p.world.IsOff(own[0].Node), p.habit == fencesLostNodes && view.Node(own[0].Node).Status == fingerprint.Down:
			batch = append(batch, statestore.FenceNode{Node: own[0].Node, Epoch: view.Node(own[0].Node).Epoch, Off: true})
		case task.State == Ended && (p.habit == forgetsExited || p.habit == leaksScratch && !slices.ContainsFunc(own, isCSIClaim)):
			batch = append(batch, statestore.Forget{Alloc: task.ID})
		case task.State == Ended && p.habit != neverReleases, task.State == Stopping && p.habit == releasesOnStop:
			batch = append(batch, statestore.Release{Alloc: task.ID})
		}
	}
	if p.habit != neverRetires {
		batch = append(batch, retirements(p.world)...)
	}
	return append(batch, p.collect(tasks)...)
}

func isCSIClaim(c claims.Claim) bool { return c.Kind == volume.CSI }

func retirements(world *World) (batch []statestore.Command) {
	for _, retire := range world.Retired() {
		batch = append(batch, retire)
	}
	return batch
}

// collect is a garbage collector, of one wrong kind or another.
func (p *planner) collect(tasks []Task) (batch []statestore.Command) {
	hasEnded := func(job string) bool {
		return !slices.ContainsFunc(tasks, func(t Task) bool { return t.Job == job && t.State != Ended })
	}
	switch p.habit {
	case disownsIdle:
		for _, job := range where(jobNames, hasEnded) {
			batch = append(batch, statestore.UnpinJob{Job: job}, statestore.DisownJob{Job: job})
		}
	case collectsIdle:
		if slices.ContainsFunc(tasks, func(t Task) bool { return t.State == Wanted }) {
			return nil
		}
		for v := range p.store.View().Volumes(statestore.Filter{}) {
			if isIdle(v) {
				batch = append(batch, statestore.DeleteVolume{Volume: v.Spec.Key(), Force: true})
			}
		}
	}
	return batch
}
