package main

func Example() {
	main()
	// Output:
	// # Each replica gets a new volume where it lands.
	// db-0-v1 can run on [n1 n2 n3]
	//   create db-0-v1-data on n1
	//   db-0-v1 starts on n1, in /volumes/db-0-v1-data
	// db-1-v1 can run on [n2 n3]
	//   create db-1-v1-data on n2
	//   db-1-v1 starts on n2, in /volumes/db-1-v1-data
	//
	// # Its successor goes back to the same data.
	// db-1-v2 can run on [n2]
	//   db-1-v2 starts on n2, in /volumes/db-1-v1-data
	//
	// # With its node lost, a replica is refused rather than given an empty volume.
	// no node for db-0-v2: 3 nodes: 1 not ready (as on n1: it is fenced); 1 where a pin rules out db-1-v1-data (request data, as on n2: the replica is pinned to db-0-v1-data: unpin it to let it take another); 1 without the volume pgdata (request data, as on n3: the replica is pinned to another volume: bring that back, move it, or unpin the replica to start empty)
	//
	// # Starting empty takes the operator's word.
	// db-0-v2 can run on [n3]
	//   create db-0-v2-data on n3
	//   db-0-v2 starts on n3, in /volumes/db-0-v2-data
}
