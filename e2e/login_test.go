//go:build e2e

package e2e_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A subscription is an agent's saved login, which has expired, and its vendor's servers.
type subscription struct {
	saved files
	// tokens is the route at which the login is refreshed, and model the one that needs the new token.
	tokens, model string
	// answer returns the model's handler, given the scripted model's.
	answer func(scripted http.Handler) http.Handler
	// others has the JSON answers of the routes that the agent needs besides.
	others map[string]string
}

// token returns an unsigned JSON web token, since Codex reads its account and expiry from there.
func token(expires time.Time) string {
	claims := object{"exp": expires.Unix(), "email": "test@example.com", "https://api.openai.com/auth": object{"chatgpt_plan_type": "pro", "chatgpt_account_id": "dummy"}}
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(show(claims))) + ".dummy"
}

func subscriptionOf(agent string) subscription {
	expired := token(time.Now().Add(-time.Hour))
	return map[string]subscription{
		"claude": {
			saved: files{".claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "` + expired + `", "refreshToken": "dummy-old", "expiresAt": 1000,
				"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}`},
			tokens: "platform.claude.com/v1/oauth/token", model: "api.anthropic.com/v1/messages",
			answer: func(scripted http.Handler) http.Handler { return scripted },
		},
		"codex": {
			saved: files{
				".codex/auth.json": `{"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z",
					"tokens": {"id_token": "` + expired + `", "access_token": "` + expired + `", "refresh_token": "dummy-old", "account_id": "dummy"}}`,
				".codex/config.toml": "features.enable_request_compression = false\n",
			},
			tokens: "auth.openai.com/oauth/token", model: "chatgpt.com/backend-api/codex/responses",
			answer: func(scripted http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet { // This makes it give up its WebSocket.
						w.WriteHeader(http.StatusUpgradeRequired)
						return
					}
					r.URL.Path = "/v1/responses"
					scripted.ServeHTTP(w, r)
				})
			},
			others: map[string]string{
				"chatgpt.com/backend-api/wham/accounts/check": `{"accounts": [
					{"id": "dummy", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`,
			},
		},
		"gemini": {
			saved: files{
				".gemini/oauth_creds.json": `{"access_token": "` + expired + `", "refresh_token": "dummy-old", "token_type": "Bearer", "expiry_date": 1000}`,
				".gemini/settings.json":    `{"security": {"auth": {"selectedType": "oauth-personal"}}, "model": {"name": "gemini-2.5-pro"}}`,
			},
			tokens: "oauth2.googleapis.com/token", model: "cloudcode-pa.googleapis.com/v1internal:streamGenerateContent",
			answer: func(http.Handler) http.Handler { // The scripted model does not speak this API.
				return sending("text/event-stream", `data: {"response": {"candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}]}}`+"\n\n")
			},
			others: map[string]string{
				"oauth2.googleapis.com/tokeninfo":                       `{"expires_in": 3600, "scope": "openid"}`,
				"cloudcode-pa.googleapis.com/v1internal:loadCodeAssist": `{"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "dummy"}`,
			},
		},
	}[agent]
}

func sending(kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // A client that is still sending would see its connection reset.
		w.Header().Set("Content-Type", kind)
		fmt.Fprint(w, body)
	}
}

// A vendor takes each refresh token once, so a user who loses the new one is signed out.
func TestRefreshedLoginIsKept(t *testing.T) { testRefresh(t, "") }

// A manager of dotfiles leaves a link in the login's place.
func TestRefreshedLoginIsKeptBehindALink(t *testing.T) { testRefresh(t, "dotfiles/work.json") }

// testRefresh moves the login to linkedTo in the home folder, unless that is empty.
func testRefresh(t *testing.T, linkedTo string) {
	each(t, func(h subject) bool { return usual(h) && subscriptionOf(h.label).saved != nil }, func(t *testing.T, h subject) {
		a, plan, fresh := newAccount(t, nil), subscriptionOf(h.label), token(time.Now().Add(24*time.Hour))
		a.put(a.home, plan.saved)
		folder := agentFolders[h.can.Name]
		saved := filepath.Join(a.home, folder.path, folder.login)
		if target := filepath.Join(a.home, linkedTo); linkedTo != "" {
			if err := cmp.Or(os.Mkdir(filepath.Dir(target), 0o755), os.Rename(saved, target), os.Symlink(target, saved)); err != nil {
				t.Fatal(err)
			}
		}
		world := a.connect()
		for route, body := range plan.others {
			world.Handle(route, sending("application/json", body))
		}
		var used atomic.Bool
		world.HandleFunc(plan.tokens, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if !strings.Contains(string(body), "dummy-old") || used.Swap(true) {
				t.Errorf("want one refresh, but there came %s", body)
				http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
				return
			}
			sending("application/json", show(object{
				"access_token": fresh, "id_token": fresh, "refresh_token": "dummy-new", "expires_in": 86400, "token_type": "Bearer", "scope": "user:inference user:profile",
			}))(w, r)
		})
		_, url := a.serve()
		world.HandleFunc(plan.model, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+fresh {
				http.Error(w, `{"error": {"message": "The token has expired."}}`, http.StatusUnauthorized)
				return
			}
			plan.answer(relayTo(url)).ServeHTTP(w, r)
		})

		first := a.run("--agent", h.can.Name, "Greet.")
		wantClean(t, first, "Done.")
		if login, err := os.ReadFile(saved); !strings.Contains(string(login), fresh) {
			t.Errorf("the saved login is %s (%v)", login, err)
		}
		wantClean(t, a.run("--resume", *first.Job, "Greet again."), "Done.")
	})
}
