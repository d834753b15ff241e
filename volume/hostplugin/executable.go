package hostplugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// executable is a plugin in the plugin directory.
type executable struct {
	id     volume.PluginID
	config *Config
}

func (e executable) fingerprint(ctx context.Context) discovery {
	cmd, err := e.command("fingerprint", nil)
	if err != nil {
		return discovery{problem: err}
	}
	out, err := verdict(runProcess(ctx, cmd, e.config.FingerprintTimeout, nil))
	if err != nil {
		return discovery{problem: err}
	}
	version, err := out.version()
	return discovery{version: version, prefills: out.prefills(), problem: err}
}

func (e executable) create(ctx context.Context, r record) (outcome claims.Outcome, err error) {
	// Plugins reject a maximum below the minimum, and take "none" for such a one.
	most := max(r.Capacity.Max, r.Capacity.Min)
	out, err := e.call(ctx, "create", r,
		"DHV_CAPACITY_MIN_BYTES="+strconv.FormatInt(r.Capacity.Min, 10),
		"DHV_CAPACITY_MAX_BYTES="+strconv.FormatInt(most, 10))
	if err == nil {
		outcome, err = out.created()
	}
	if err != nil {
		return outcome, fmt.Errorf("plugin %s: create: %w", e.id, err)
	}
	return outcome, nil
}

func (e executable) delete(ctx context.Context, r record) error {
	// An empty path would have a careless script remove "/*".
	_, err := e.call(ctx, "delete", r, "DHV_CREATED_PATH="+cmp.Or(r.Path, r.usualPath()))
	if err != nil {
		return fmt.Errorf("plugin %s: delete: %w", e.id, err)
	}
	return nil
}

func (e executable) environment(r record) []string {
	return []string{
		"DHV_VOLUMES_DIR=" + r.VolumesDir,
		"DHV_PLUGIN_DIR=" + e.config.PluginDir,
		"DHV_NAMESPACE=" + r.Namespace,
		"DHV_VOLUME_NAME=" + r.Name,
		"DHV_VOLUME_ID=" + r.ID,
		"DHV_NODE_ID=" + string(e.config.NodeID),
		"DHV_NODE_POOL=" + e.config.Pool,
		"DHV_PARAMETERS=" + encodeParameters(r.Parameters),
	}
}

// encodeParameters returns a JSON object, never null.
func encodeParameters(parameters map[string]string) string {
	if len(parameters) == 0 {
		return "{}"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(parameters) // neither a map of strings nor a Builder can fail
	return strings.TrimSuffix(text.String(), "\n")
}

// call runs an operation on a volume, once no earlier one is running, even of a program that was killed.
func (e executable) call(ctx context.Context, operation string, r record, env ...string) (output, error) {
	cmd, err := e.command(operation, append(e.environment(r), env...))
	if err != nil {
		return output{}, err
	}
	path := callLockFile(e.config.StateDir, slotOf(r.ID))
	if err := awaitStrayCall(ctx, path, e.config.OperationTimeout); err != nil {
		return output{}, err
	}
	lock, err := lockCall(path, cmd)
	if err != nil {
		return output{}, err
	}
	defer lock.release()
	return verdict(runProcess(ctx, cmd, e.config.OperationTimeout, lock.started))
}

func (e executable) command(operation string, env []string) (*exec.Cmd, error) {
	path, err := e.locate()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, operation)
	cmd.Dir = e.config.PluginDir
	cmd.Env = append([]string{"DHV_OPERATION=" + operation}, env...)
	return cmd, nil
}

// verdict takes an exit status other than 0 for the plugin's final word. A signal is not one.
func verdict(out output, err error) (output, error) {
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		err = &claims.Failure{Message: out.explain(exit.Error()), Final: exit.Exited()}
	}
	return out, err
}

// locate returns the plugin's file, which must be executable and inside the plugin directory.
func (e executable) locate() (string, error) {
	name := string(e.id)
	if check.ID(name) != "" || !filepath.IsLocal(name) || filepath.Base(name) != name {
		return "", final("its ID is not a plain file name")
	}
	if e.config.PluginDir == "" {
		return "", final("the node has no plugin directory")
	}
	root, err := os.OpenRoot(e.config.PluginDir)
	if err != nil {
		return "", err
	}
	info, err := root.Stat(name)
	if err := errors.Join(err, root.Close()); err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	path, err := exec.LookPath(filepath.Join(e.config.PluginDir, name))
	if err != nil {
		return "", fmt.Errorf("it is not executable: %w", err)
	}
	return path, nil
}
