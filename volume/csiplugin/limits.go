package csiplugin

import (
	"regexp"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/proto"
)

// The specification's limits. Many plugins take more, so a request that breaks one is still sent.
const (
	maxMapBytes  = 4 << 10 // for mount flags too
	maxPathBytes = 128
)

var secretKey = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// brokenLimits names each field of a request that a plugin is entitled to refuse. It shows no field's content.
func brokenLimits(request proto.Message) (broken []string) {
	note := func(breaks bool, problem string) {
		if breaks {
			broken = append(broken, problem)
		}
	}
	if r, ok := request.(interface{ GetParameters() map[string]string }); ok {
		note(mapBytes(r.GetParameters()) > maxMapBytes, "Parameters is over 4 KiB")
	}
	if r, ok := request.(interface{ GetMutableParameters() map[string]string }); ok {
		note(mapBytes(r.GetMutableParameters()) > maxMapBytes, "MutableParameters is over 4 KiB")
	}
	if r, ok := request.(interface{ GetVolumeContext() map[string]string }); ok {
		note(mapBytes(r.GetVolumeContext()) > maxMapBytes, "Context is over 4 KiB")
	}
	if r, ok := request.(interface{ GetPublishContext() map[string]string }); ok {
		note(mapBytes(r.GetPublishContext()) > maxMapBytes, "PublishContext is over 4 KiB")
	}
	if r, ok := request.(interface{ GetSecrets() map[string]string }); ok {
		note(mapBytes(r.GetSecrets()) > maxMapBytes, "Secrets is over 4 KiB")
		note(hasBadSecretKey(r.GetSecrets()), "Secrets has a key that is not made of letters, digits, '-', '_' and '.'")
	}
	note(mountFlagBytes(request) > maxMapBytes, "MountFlags is over 4 KiB")
	if r, ok := request.(interface{ GetStagingTargetPath() string }); ok {
		note(len(r.GetStagingTargetPath()) > maxPathBytes, "StagingPath, by default under MountDir, is over 128 bytes")
	}
	note(len(targetOf(request)) > maxPathBytes, "TargetPath, by default under MountDir, is over 128 bytes")
	return broken
}

func mapBytes(pairs map[string]string) (total int) {
	for key, value := range pairs {
		total += len(key) + len(value)
	}
	return total
}

func hasBadSecretKey(secrets map[string]string) bool {
	for key := range secrets {
		if !secretKey.MatchString(key) {
			return true
		}
	}
	return false
}

// mountFlagBytes returns the size of the longest list of mount flags in a request.
func mountFlagBytes(request proto.Message) (longest int) {
	var capabilities []*csi.VolumeCapability
	switch r := request.(type) {
	case interface{ GetVolumeCapability() *csi.VolumeCapability }:
		capabilities = append(capabilities, r.GetVolumeCapability())
	case interface {
		GetVolumeCapabilities() []*csi.VolumeCapability
	}:
		capabilities = r.GetVolumeCapabilities()
	}
	for _, capability := range capabilities {
		total := 0
		for _, flag := range capability.GetMount().GetMountFlags() {
			total += len(flag)
		}
		longest = max(longest, total)
	}
	return longest
}

func targetOf(request proto.Message) string {
	switch r := request.(type) {
	case interface{ GetTargetPath() string }:
		return r.GetTargetPath()
	case interface{ GetVolumePath() string }:
		return r.GetVolumePath()
	}
	return ""
}
