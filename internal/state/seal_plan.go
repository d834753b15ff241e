package state

// SealedPlan returns a plan's state with its changes in the backend too, as a view needs them. The plan
// went on from stored, whose backend is up to date. The index stays, and the hash tells the two apart.
func (s *State) SealedPlan(stored *State) (*State, error) {
	d := s.Draft(s.Index(), new(Journal))
	for _, difference := range Diff(stored, s) {
		if difference.Key != CountersKey {
			d.record(difference.Before, difference.After)
		}
	}
	return d.Seal(stored)
}
