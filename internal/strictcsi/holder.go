package strictcsi

import "fmt"

// Holder is a running workload's use of a volume. Nothing may take the volume from under it.
type Holder struct {
	Workload string
	Volume   string
	Machine  string
	// Path is where the volume was published for it. It is empty if the workload's program mounts the volume itself.
	Path string
}

// Hold notes a holder, and reports whether it is new. It lasts until LetGo, or until its machine stops.
func (p *Plugin) Hold(h Holder) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	isNew := p.holders.Insert(h)
	if isNew {
		p.record(fmt.Sprintf("%s holds %s on %s", h.Workload, h.Volume, h.Machine))
	}
	return isNew
}

// LetGo notes that a workload has exited.
func (p *Plugin) LetGo(workload string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders.RemoveFunc(func(h Holder) bool { return h.Workload == workload }) {
		p.record(workload + " exits")
	}
}

// requireUnheld is the rule for a call that would take a volume from each holder that it hurts.
func (p *Plugin) requireUnheld(volumeID string, hurts func(Holder) bool) error {
	for h := range p.holders.Items() {
		if h.Volume == volumeID && hurts(h) {
			return fmt.Errorf("under a holder: %s uses the volume on %s", h.Workload, h.Machine)
		}
	}
	return nil
}

func anywhere(Holder) bool { return true }

func onMachine(id string) func(Holder) bool {
	return func(h Holder) bool { return h.Machine == id }
}
