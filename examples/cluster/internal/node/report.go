package node

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume/hostplugin"
)

const (
	reportEvery   = time.Second
	refreshRounds = 30 // between runs of the host plugins' fingerprints
)

// Run keeps the store's copy of the node's report true until the context ends.
//
// It compares rather than remembers. A report whose fate was in doubt can be committed after a newer
// one, and the next round then puts that right.
func (n *Node) Run(ctx context.Context) {
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	var logged []string
	ready := false
	for round := 1; ctx.Err() == nil; round++ {
		problems := n.probe(ctx)
		if round%refreshRounds == 0 {
			problems = append(problems, n.host.Refresh(ctx))
		}
		var err error
		report := n.report(n.host.Report())
		stored := n.cluster.Stored()
		if !ready || !report.Equal(&stored) {
			err = n.host.Announce(ctx)
		}
		if !ready && err == nil {
			ready = true
			n.log.Info("ready", "node", n.config.ID)
		}
		for _, problem := range n.host.Problems() {
			problems = append(problems, problem)
		}
		if ctx.Err() == nil {
			logged = n.logNew(append(problems, err), logged)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// logNew logs the problems that were not there in the round before, and returns the text of all.
func (n *Node) logNew(problems []error, before []string) (now []string) {
	for _, problem := range problems {
		if problem == nil {
			continue
		}
		now = append(now, problem.Error())
		if !slices.Contains(before, problem.Error()) {
			n.log.Warn("node problem", "error", problem)
		}
	}
	return now
}

// probe describes the machine and its CSI plugins. A plugin that fails is reported as unhealthy.
func (n *Node) probe(ctx context.Context) (problems []error) {
	hostname, _ := os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has one
	machine := &fingerprint.Node{
		ID: n.config.ID, Name: hostname, Pool: n.config.Pool, BootID: strings.TrimSpace(string(bootID)),
		Attributes: map[string]string{"kernel.name": runtime.GOOS, "cpu.arch": runtime.GOARCH},
	}
	for _, plugin := range slices.Sorted(maps.Keys(n.csi)) {
		problems = append(problems, n.csi[plugin].fingerprint(ctx, machine)...)
		controller, reported := machine.CSIControllers[plugin]
		if reported && n.config.CSI[plugin].NoCapacity {
			controller.ReportsCapacity = false
			machine.CSIControllers[plugin] = controller
		}
	}
	n.machine.Store(machine)
	return problems
}

func (n *Node) report(host hostplugin.Report) fingerprint.Node {
	report := *n.machine.Load()
	report.HostVolumes = host.HostVolumes
	report.HostPlugins = host.HostPlugins
	return report.Normalized()
}

// announce is called by package hostplugin, which keeps the reports in order.
func (n *Node) announce(ctx context.Context, host hostplugin.Report) error {
	body, err := json.Marshal(n.report(host))
	if err == nil {
		_, err = api.Call[statestore.Result](ctx, n.cluster.Server, http.MethodPost, "/leader/report", body)
	}
	return err
}
