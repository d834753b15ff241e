package main

func Example() {
	main()
	// Output:
	// # The first replica's volume is made where it lands.
	// volume pgdata[0]: 10 GiB on [n1], holds "monday"
	// # Once a snapshot has been cut, the database may write again.
	// volume pgdata[0]: 10 GiB on [n1], holds "tuesday"
	// snapshot backup holds "monday"
	// # A second replica starts from the snapshot.
	// volume pgdata[0]: 10 GiB on [n1], holds "tuesday"
	// volume pgdata[1]: 10 GiB on [n2], holds "monday"
	// snapshot backup holds "monday"
	// # One command grows the volumes of all replicas.
	// volume pgdata[0]: 20 GiB on [n1], holds "tuesday"
	// volume pgdata[1]: 20 GiB on [n2], holds "monday"
	// snapshot backup holds "monday"
	// # The job is scaled down, but a volume stays for as long as its alloc may write.
	// volume pgdata[0]: 20 GiB on [n1], holds "tuesday"
	// volume pgdata[1]: 20 GiB on [n2], holds "monday"
	// snapshot backup holds "monday"
	// # The alloc exits, so its volume is reclaimed. The snapshot goes by a command.
	// volume pgdata[0]: 20 GiB on [n1], holds "tuesday"
}
