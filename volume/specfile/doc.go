// Package specfile reads the files in which users describe volumes, in HCL version 1 or JSON. Those are
// Nomad's volume specifications, and groups of replicas with their requests.
//
//	file, err := specfile.Read("db.hcl", reader)
//	if err == nil {
//		file, err = file.For(volume.Created)
//	}
//	fmt.Println(file.Warnings, err)
//
// Then submit the file's Spec. An error gives the line, and never a secret. [Starter] writes a file to
// begin from, and docs/specfiles.md lists the keys.
package specfile
