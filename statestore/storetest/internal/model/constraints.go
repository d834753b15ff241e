package model

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// operators holds those that need both sides to be set.
var operators = map[volume.Operator]func(left, right string) bool{
	"": equal, "=": equal, "==": equal, "is": equal,
	"<":  func(left, right string) bool { return order(left, right) < 0 },
	"<=": func(left, right string) bool { return order(left, right) <= 0 },
	">":  func(left, right string) bool { return order(left, right) > 0 },
	">=": func(left, right string) bool { return order(left, right) >= 0 },
	"regexp": func(left, right string) bool {
		matched, err := regexp.MatchString(right, left)
		return err == nil && matched
	},
	"version": func(left, right string) bool {
		have, haveErr := version.NewVersion(left)
		want, wantErr := version.NewConstraint(right)
		return haveErr == nil && wantErr == nil && want.Check(have)
	},
	"semver": func(left, right string) bool {
		passes, _ := semver(left, right)
		return passes
	},
	"set_contains": containsAll, "set_contains_all": containsAll,
	"set_contains_any": func(left, right string) bool { return shared(left, right) > 0 },
}

func equal(left, right string) bool { return left == right }

func order(left, right string) int {
	if l, err := strconv.ParseInt(left, 10, 64); err == nil {
		if r, err := strconv.ParseInt(right, 10, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	if l, err := strconv.ParseFloat(left, 64); err == nil {
		if r, err := strconv.ParseFloat(right, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	return cmp.Compare(left, right)
}

var bound = regexp.MustCompile(`^(!=|<=|>=|[<>=]?)\s*(.*)$`)

// semver tests a version against a list of bounds, and says whether the list is well formed.
func semver(left, right string) (passes, valid bool) {
	have, err := version.NewVersion(left)
	passes = err == nil
	for _, member := range members(right) {
		parts := bound.FindStringSubmatch(member)
		want, err := version.NewSemver(parts[2])
		if err != nil {
			return false, false
		}
		passes = passes && map[string]bool{
			"": have.Equal(want), "=": have.Equal(want), "!=": !have.Equal(want),
			"<": have.LessThan(want), "<=": have.LessThanOrEqual(want), ">": have.GreaterThan(want), ">=": have.GreaterThanOrEqual(want),
		}[parts[1]]
	}
	return passes, true
}

func members(list string) []string {
	parts := strings.Split(list, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

func shared(left, right string) int {
	return len(where(members(right), func(member string) bool { return slices.Contains(members(left), member) }))
}

func containsAll(left, right string) bool { return shared(left, right) == len(members(right)) }

// resolve returns one side of a constraint on a node. A target that no node could have is not valid.
func resolve(side string, n fingerprint.Node) (value string, set, valid bool) {
	if !strings.HasPrefix(side, "${") || !strings.HasSuffix(side, "}") {
		return side, true, true
	}
	target := side[2 : len(side)-1]
	if key, ok := strings.CutPrefix(target, "meta."); ok {
		value, set = n.Meta[key]
		return value, set, true
	}
	if key, ok := strings.CutPrefix(target, "attr."); ok {
		for id, plugin := range n.HostPlugins {
			if key == "plugins.host_volume."+string(id)+".version" {
				return plugin.Version, true, true
			}
		}
		value, set = n.Attributes[key]
		return value, set, true
	}
	value, valid = map[string]string{
		"node.unique.id": string(n.ID), "node.unique.name": n.Name,
		"node.datacenter": n.Datacenter, "node.class": n.Class, "node.pool": n.Pool,
	}[target]
	return value, value != "", valid
}

func meets(n fingerprint.Node, c volume.Constraint) bool {
	left, leftSet, _ := resolve(c.Attribute, n)
	right, rightSet, _ := resolve(c.Value, n)
	switch c.Operator {
	case "is_set":
		return leftSet
	case "is_not_set":
		return !leftSet
	case "!=", "not":
		return left != right // a side that is not set counts as empty
	}
	return leftSet && rightSet && operators[c.Operator](left, right)
}

func badConstraint(c volume.Constraint) bool {
	_, _, leftValid := resolve(c.Attribute, fingerprint.Node{})
	right, literal, rightValid := resolve(c.Value, fingerprint.Node{})
	var err error
	switch c.Operator {
	case "is_set", "is_not_set", "!=", "not":
	case "regexp":
		_, err = regexp.Compile(right)
	case "version":
		_, err = version.NewConstraint(right)
	case "semver":
		if _, valid := semver("", right); literal && !valid {
			return true
		}
	default:
		if operators[c.Operator] == nil {
			return true
		}
	}
	return !leftValid || !rightValid || literal && err != nil
}
