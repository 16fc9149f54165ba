package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// contentPolicy ends with style-src, so that a response can add a source.
	contentPolicy = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; " +
		"script-src 'self'; img-src 'self'; connect-src 'self'; style-src 'self'"
	cookieLife = 30 * 24 * time.Hour
)

// guard lets through only the requests that are meant for this server, come
// from no other site, and carry the token.
func (s *server) guard(next http.Handler) handler {
	return func(untimed http.ResponseWriter, r *http.Request) error {
		w := timedWriter{untimed, s.clientTimeout}
		defer w.extend() // The end of the response is written after the handler returns.
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if host := (&url.URL{Host: r.Host}).Hostname(); !s.answersTo(host, local.IP) {
			return refuse(http.StatusForbidden, "if it is this server's name, start reins serve with --allow-host", "the host %q is not this server", host)
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
			return refuse(http.StatusForbidden, "call the API from a program, or from the server's own page", "requests from the origin %q are refused", origin)
		}
		// A browser keeps one set of cookies for all of a host's ports.
		cookie := &http.Cookie{
			Name: "reins-" + strconv.Itoa(local.Port), Value: digest(s.Token), Path: "/",
			MaxAge: int(cookieLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		}
		query := r.URL.Query()
		isLink := r.Method == http.MethodGet && r.URL.Path == "/" && query.Has("token")
		if subtle.ConstantTimeCompare([]byte(offered(r, isLink, cookie.Name)), []byte(cookie.Value)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "open the link that reins serve printed, or send its token as Authorization: Bearer TOKEN", "the token is missing or wrong")
		}
		if !isLink {
			next.ServeHTTP(w, r)
			return nil
		}
		http.SetCookie(w, cookie)
		// The page's script takes the token from the fragment, and keeps it where only this origin can read it.
		query.Del("token")
		w.Header().Set("Location", link("/", query)+"#"+url.Values{"token": {s.Token}}.Encode())
		w.WriteHeader(http.StatusSeeOther)
		return nil
	}
}

// answersTo reports whether host names this server. Any other name may have
// been pointed here by a site that wants the browser to trust it with us.
func (s *server) answersTo(host string, local net.IP) bool {
	is := func(name string) bool { return strings.EqualFold(name, host) }
	ip := net.ParseIP(host)
	return is("localhost") || ip.IsLoopback() || ip.IsUnspecified() || ip.Equal(local) || slices.ContainsFunc(s.Hosts, is)
}

// offered returns the digest of the token that a request carries.
func offered(r *http.Request, isLink bool, cookieName string) string {
	if isLink {
		return digest(r.URL.Query().Get("token"))
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return digest(strings.TrimSpace(token))
	}
	if cookie, err := r.Cookie(cookieName); err == nil && cookieSuffices(r) {
		return cookie.Value
	}
	return ""
}

// cookieSuffices reports whether a request only reads, or cancels one job. Every
// server on this host's other ports sees the cookie, so it must allow no more.
func cookieSuffices(r *http.Request) bool {
	cancels, _ := path.Match("/v1/jobs/*/cancel", r.URL.EscapedPath())
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodPost && cancels
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// A timedWriter gives each write its own deadline, so that a response may last
// for hours while a client that stops reading is dropped.
type timedWriter struct {
	http.ResponseWriter
	clientTimeout time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w timedWriter) extend() {
	// It fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.clientTimeout))
}
