package main

func Example() {
	main()
	// Output:
	// # Each replica of the database follows its own disk.
	// placed db-0-v1 on a1
	//   db-0-v1 starts
	// placed db-1-v1 on b1
	//   db-1-v1 starts
	// placed db-2-v1 on c1
	//   db-2-v1 starts
	//
	// # The web servers share one volume.
	// placed web-0-v1 on a1
	//   web-0-v1 starts
	// placed web-1-v1 on b1
	//   web-1-v1 starts
	//
	// # A backup job cannot have a disk that the database writes.
	// no node for backup-0-v1: 6 nodes: 6 where db[0] is in use (request data, as on a1, held by db-0-v1)
	//
	// # A rolling update hands each disk over, with no overlap and no gap for a third alloc.
	// placed db-0-v2 on a2
	//   request data on db[0] is waiting: in-use, held by db-0-v1
	// db-0-v1 exited
	//   db-0-v2 starts
	// placed db-1-v2 on b2
	//   request data on db[1] is waiting: in-use, held by db-1-v1
	// db-1-v1 exited
	//   db-1-v2 starts
	// placed db-2-v2 on c1
	//   request data on db[2] is waiting: in-use, held by db-2-v1
	// db-2-v1 exited
	//   db-2-v2 starts
}
