package main

func Example() {
	main()
	// Output:
	// # The database is spread out, and each replica gets a disk in its zone.
	// db-0-v1 starts on a1
	// db-1-v1 starts on b1
	// db-2-v1 starts on c1
	//
	// # A batch job has no volumes, and takes what CPU is left.
	// batch-0-v1 starts on a1
	// batch-1-v1 starts on b1
	// batch-2-v1 starts on c1
	// batch-3-v1 has no node: CPU is short: it needs 2, which is not free on any of the 3 nodes that its volumes allow
	//
	// # A backup job cannot have a disk that the database writes.
	// backup-0-v1 has no node: 3 nodes: 3 where db[0] is in use (request data, as on a1, held by db-0-v1)
	//
	// # An update needs more CPU beside its disk, so it evicts a batch task, and waits for its predecessor.
	// db-0-v1 exits
	// batch-0-v1 exits
	// db-0-v2 starts on a1
}
