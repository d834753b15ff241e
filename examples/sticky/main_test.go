package main

func Example() {
	main()
	// Output:
	// # Each replica gets a new volume where it lands.
	// db-0-v1 can run on [n1 n2 n3]
	//   create 83fa88bf-67c9-85fe-9801-f202c441a50b on n1
	//   db-0-v1 starts on n1, in /volumes/83fa88bf-67c9-85fe-9801-f202c441a50b
	// db-1-v1 can run on [n2 n3]
	//   create f75c1c62-c31b-85bf-9191-452ca9a52fba on n2
	//   db-1-v1 starts on n2, in /volumes/f75c1c62-c31b-85bf-9191-452ca9a52fba
	//
	// # Its successor goes back to the same data.
	// db-1-v2 can run on [n2]
	//   db-1-v2 starts on n2, in /volumes/f75c1c62-c31b-85bf-9191-452ca9a52fba
	//
	// # With its node lost, a replica is refused rather than given an empty volume.
	// no node for db-0-v2: request data: the replica's data is in pgdata (ID 83fa88bf-67c9-85fe-9801-f202c441a50b) on node n1, which is fenced: unfence the node once it is clean; if the data is lost, unpin the replica to start without it. 3 nodes: 1 not ready (as on n1: it is fenced); 1 where a pin rules out f75c1c62-c31b-85bf-9191-452ca9a52fba (request data, as on n2); 1 without the volume pgdata (request data, as on n3)
	//
	// # Starting empty takes the operator's word.
	// db-0-v2 can run on [n3]
	//   create e7ea94be-cbb1-863a-a2cb-c097a3666c8f on n3
	//   db-0-v2 starts on n3, in /volumes/e7ea94be-cbb1-863a-a2cb-c097a3666c8f
}
