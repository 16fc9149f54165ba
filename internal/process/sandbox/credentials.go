package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/internal/base/environ"
	"github.com/reins/reins/internal/base/paths"
)

// credentialNames lists what a sandbox hides, by the variable that names the
// folder it lies in, and where that is in the home folder unless the variable says.
var credentialNames = []struct{ variable, usual, names string }{
	{"HOME", ".", `.ssh .gnupg .pki .netrc .authinfo .authinfo.gpg .git-credentials .git-credential-cache .password-store .1password .op
		.aws .azure .azurerm .oci .aliyun .s3cfg .boto .gsutil .mc .kube .minikube .talos .helm .docker .dockercfg .vault-token .terraformrc
		.terraform.d/credentials.tfrc.json .pulumi/credentials.json .databrickscfg .fly .netlify .wrangler .railway .sentryclirc .kaggle
		.pypirc .gem/credentials .m2/settings.xml .m2/settings-security.xml .ivy2/.credentials .sbt/.credentials .composer/auth.json
		.nuget/NuGet/NuGet.Config .bundle/config .hex/hex.config .huggingface .pgpass .my.cnf .mylogin.cnf .Xauthority .env
		.mozilla .thunderbird .var/app snap/firefox snap/chromium .subversion/auth
		.bash_history .zsh_history .zhistory .sh_history .history .python_history .node_repl_history .psql_history .mysql_history
		.sqlite_history .rediscli_history .irb_history
		.claude .claude.json .claude.json.backup .codex .grok .gemini .qwen .copilot .cursor .aider .aider.conf.yml .continue .codeium .factory .kiro
		Library/Keychains Library/Cookies Library/Safari`},
	{"XDG_CONFIG_HOME", ".config", `gh hub glab-cli tea git/credentials gcloud doctl hcloud scw linode-cli heroku netlify .wrangler configstore
		rclone sops age op 1Password Bitwarden keepassxc gopass helm argocd containers/auth.json composer/auth.json pypoetry/auth.toml stripe temporalio
		google-chrome chromium BraveSoftware microsoft-edge vivaldi opera mozilla Slack Code Cursor
		github-copilot opencode cursor anthropic goose amp reins`},
	{"XDG_DATA_HOME", ".local/share", "keyrings kwalletd python_keyring gopass gem/credentials uv/credentials com.vercel.cli fish/fish_history atuin opencode amp"},
	{"XDG_STATE_HOME", ".local/state", "reins opencode"},
	{"XDG_CACHE_HOME", ".cache", "huggingface/token huggingface/stored_tokens git/credential mozilla google-chrome chromium"},
	{"CARGO_HOME", ".cargo", "credentials credentials.toml"},
	{"GEMINI_CLI_HOME", ".", ".gemini"},
}

// credentialVariables name files or folders of credentials that have been moved.
const credentialVariables = `GNUPGHOME PASSWORD_STORE_DIR NETRC HISTFILE XAUTHORITY KUBECONFIG DOCKER_CONFIG REGISTRY_AUTH_FILE GH_CONFIG_DIR
	GLAB_CONFIG_DIR AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR AZURE_FEDERATED_TOKEN_FILE
	CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS PGPASSFILE SOPS_AGE_KEY_FILE XDG_RUNTIME_DIR
	CLAUDE_CONFIG_DIR CODEX_HOME GROK_HOME QWEN_HOME COPILOT_HOME CURSOR_CONFIG_DIR REINS_HOME`

// agentLogins are the files in the agents' folders that hold a login. Each may be a link to another place.
const agentLogins = "auth.json .credentials.json oauth_creds.json"

// rootCredentials are those that only root can read.
const rootCredentials = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/letsencrypt /etc/kubernetes /etc/rancher /etc/wireguard
	/etc/krb5.keytab /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key`

// Credentials returns the real paths of the credentials that the user of env
// has, with every agent's folder and those of reins.
func Credentials(env []string) []string {
	return realCredentials(namedCredentials(env), pathIn(env, "HOME"))
}

// namedCredentials returns the paths by which programs know the credentials that exist.
func namedCredentials(env []string) []string {
	found := credentialsOf(env)
	// A manager of dotfiles leads the files in the folders of keys elsewhere.
	for _, folder := range pathsUnder(pathIn(env, "HOME"), ".ssh .gnupg .aws .kube .docker .config/gh") {
		found = append(found, linksIn(folder)...)
	}
	for name := range strings.FieldsSeq(credentialVariables) {
		found = append(found, filepath.SplitList(environ.Get(env, name))...)
	}
	homes := []string{accountHome()} // ssh uses it, whatever HOME says.
	if os.Getuid() == 0 {
		found = append(found, strings.Fields(rootCredentials)...)
		others, _ := filepath.Glob("/home/*")
		homes = append(homes, others...)
	}
	for _, home := range homes {
		if home != pathIn(env, "HOME") {
			found = append(found, credentialsOf([]string{"HOME=" + home})...)
		}
	}
	found = slices.DeleteFunc(found, func(path string) bool { return !filepath.IsAbs(path) || !paths.Exists(path) })
	for _, folder := range found {
		for _, login := range pathsUnder(folder, agentLogins) {
			if _, err := os.Readlink(login); err == nil {
				found = append(found, login)
			}
		}
	}
	return found
}

// realCredentials follows the links in the named paths.
func realCredentials(named []string, home string) (existing []string) {
	for _, path := range named {
		// A variable may name the home itself, or the null device.
		path, err := filepath.EvalSymlinks(path)
		if err == nil && !paths.Within(path, paths.Resolve(home)) && !paths.Within("/dev", path) {
			existing = append(existing, path)
		}
	}
	slices.Sort(existing)
	return slices.Compact(existing)
}

// accountHome returns the home folder that the system has for this user, or "".
func accountHome() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// WithHome returns env with a HOME, which a service may lack. An agent would find its folder without it, and reins would not.
func WithHome(env []string) []string {
	if environ.Get(env, "HOME") != "" || accountHome() == "" {
		return env
	}
	return environ.Merge(env, []string{"HOME=" + accountHome()})
}

// credentialsOf returns the paths of the listed credentials that one user may have.
func credentialsOf(env []string) (found []string) {
	for _, group := range credentialNames {
		for _, folder := range slices.Compact(append(pathsUnder(pathIn(env, "HOME"), group.usual), pathIn(env, group.variable))) {
			present := paths.NamesIn(folder) // One listing is quicker than asking after each name.
			for name := range strings.FieldsSeq(group.names) {
				if first, _, _ := strings.Cut(name, "/"); slices.Contains(present, first) {
					found = append(found, filepath.Join(folder, name))
				}
			}
		}
	}
	return found
}

func configFolder(env []string) string {
	return cmp.Or(pathIn(env, "XDG_CONFIG_HOME"), filepath.Join(pathIn(env, "HOME"), ".config"))
}

// toolSettings returns the paths of the files that package managers need, and that may hold logins as well.
func toolSettings(env []string) []string {
	files := slices.Concat(
		[]string{pathIn(env, "NPM_CONFIG_USERCONFIG"), pathIn(env, "npm_config_userconfig"), pathIn(env, "PIP_CONFIG_FILE")},
		pathsUnder(pathIn(env, "HOME"), ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .condarc .pip/pip.conf .cargo/config.toml .gradle/gradle.properties"),
		pathsUnder(configFolder(env), "go/env pip/pip.conf uv/uv.toml pnpm/rc"),
	)
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

var (
	// loginLine matches a setting whose name ends in a word for a secret.
	loginLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[^\s=]*[ \t]*"?[^\s=]*(_auth|token|password|smtppass|secret|authident|extraheader|[._]key|apikey)"?[ \t]*([=:]|[ \t]").*\n?`)
	})
	loginInTable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b((?:token|password)\s*=\s*)"[^"]*"`) })
	loginInURL   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(https?://)[^/\s@]+@`) })
)

// WithoutLogins returns the text of a tool's settings, less its tokens and passwords.
func WithoutLogins(text []byte) []byte {
	lower := bytes.ToLower(text)
	suspect := func(word string) bool { return bytes.Contains(lower, []byte(word)) }
	if slices.ContainsFunc([]string{"_auth", "token", "pass", "secret", "authident", "extraheader", ".key", "_key", "apikey"}, suspect) {
		text = loginLine().ReplaceAll(text, nil)
		text = loginInTable().ReplaceAll(text, []byte(`$1""`))
	}
	if suspect("://") && suspect("@") {
		text = loginInURL().ReplaceAll(text, []byte("$1"))
	}
	return text
}
