package auth

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// SessionLife is the longest that a session lasts. It ends sooner if its token does.
	SessionLife = 24 * time.Hour
	linkLife    = time.Hour
	// renewalMargin is how long before an ID token expires it is renewed.
	renewalMargin = 30 * time.Second
)

// ErrSignedOut means that there is no such session, or no longer.
var ErrSignedOut = failure.New(failure.Unauthenticated, "your sign-in has ended")

// Sessions keeps the credential of each browser that has signed in. It is encrypted with a key that only the browser has, so
// the database alone gives none away, and the replicas need no secret in common.
type Sessions struct {
	store  postgres.Sessions
	issuer *issuer
	// A renewal holds a connection to the database while the issuer answers, so few may run at once.
	renewals singleflight.Group
	slots    *semaphore.Weighted
}

// NewSessions returns those of an installation.
func NewSessions(a *Authenticator) *Sessions {
	return &Sessions{store: a.store.Sessions, issuer: a.issuer, slots: semaphore.NewWeighted(2)}
}

// A Credential is a bearer token, and for an ID token, what renews it.
type Credential struct {
	Token        string `json:"token"`
	RefreshToken string `json:"refreshToken,omitempty"`
}

// TokenExpires is zero for a token that does not say.
func (c Credential) TokenExpires() time.Time {
	return kubeconfig.TokenExpires(c.Token)
}

func (c Credential) needsRenewal() bool {
	return c.RefreshToken != "" && time.Until(c.TokenExpires()) < renewalMargin
}

// A Session is a credential that a browser has signed in with. Nothing here checks that the token is still good.
type Session struct {
	Credential

	ID string
}

func idOf(key string) string { return hex.EncodeToString(hash("id " + key)) }

func cipherOf(key string) cipher.AEAD {
	block, _ := aes.NewCipher(hash("cipher " + key)) // the size is right
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func seal(key string, c Credential) []byte {
	plain, _ := json.Marshal(c) // text always encodes
	return cipherOf(key).Seal(nil, nil, plain, nil)
}

func unseal(key string, sealed []byte) (c Credential, err error) {
	plain, err := cipherOf(key).Open(nil, nil, sealed, nil)
	if err == nil {
		err = json.Unmarshal(plain, &c)
	}
	return c, err
}

func (s *Sessions) add(ctx context.Context, c Credential, link bool, expires time.Time) (string, error) {
	key := rand.Text()
	return key, s.store.Add(ctx, postgres.Session{
		ID: idOf(key), Link: link, Sealed: seal(key, c), TokenHash: hash(c.Token), ExpiresAt: expires,
	})
}

// Begin returns the key of a new session.
func (s *Sessions) Begin(ctx context.Context, c Credential) (string, error) {
	return s.add(ctx, c, false, time.Now().Add(SessionLife))
}

// Open returns the session that a key is for. It renews an ID token that is near its end.
func (s *Sessions) Open(ctx context.Context, key string) (Session, error) {
	session := Session{ID: idOf(key)}
	if key == "" {
		return session, ErrSignedOut
	}
	sealed, err := s.store.Get(ctx, session.ID)
	if err == nil {
		session.Credential, err = unseal(key, sealed)
	}
	if err == nil && session.needsRenewal() && s.issuer != nil {
		shared, renewalErr, _ := s.renewals.Do(key, func() (any, error) { return s.renew(ctx, key) })
		if renewalErr == nil {
			session.Credential, _ = shared.(Credential)
		} else if time.Now().After(session.TokenExpires()) {
			// The session outlasts an outage of the issuer.
			err = renewalErr
		}
	}
	if errors.Is(err, postgres.ErrNotFound) {
		err = ErrSignedOut
	}
	return session, err
}

// renew holds the session's lock, because an issuer may take each refresh token only once. For the same reason, it goes on
// if the browser hangs up.
func (s *Sessions) renew(ctx context.Context, key string) (c Credential, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return c, err
	}
	defer s.slots.Release(1)
	err = s.store.Replace(ctx, idOf(key), func(sealed []byte) (_ []byte, err error) {
		if c, err = unseal(key, sealed); err != nil || !c.needsRenewal() {
			return sealed, err
		}
		switch renewed, err := s.issuer.renew(ctx, c.RefreshToken); {
		case err == nil:
			c = renewed
		case failure.ReasonOf(err) == failure.Unauthenticated:
			c.RefreshToken = ""
		default:
			return nil, err
		}
		return seal(key, c), nil
	})
	return c, err
}

// End ends a session, if there is one.
func (s *Sessions) End(ctx context.Context, key string) error {
	if key == "" {
		return nil
	}
	return s.store.Delete(ctx, idOf(key))
}

// EndedAmong returns those of the sessions' IDs that have ended, or whose API token has.
func (s *Sessions) EndedAmong(ctx context.Context, ids []string) ([]string, error) {
	return s.store.EndedAmong(ctx, ids)
}

// NewLink returns a code that UseLink takes once, and when that expires.
func (s *Sessions) NewLink(ctx context.Context, token string) (string, time.Time, error) {
	c, expires := Credential{Token: token}, time.Now().Add(linkLife).Truncate(time.Second)
	if end := c.TokenExpires(); !end.IsZero() && end.Before(expires) {
		expires = end
	}
	code, err := s.add(ctx, c, true, expires)
	return code, expires, err
}

// UseLink returns the credential that a link's code stands for.
func (s *Sessions) UseLink(ctx context.Context, code string) (Credential, error) {
	sealed, err := s.store.TakeLink(ctx, idOf(code))
	if errors.Is(err, postgres.ErrNotFound) {
		return Credential{}, failure.New(failure.Unauthenticated,
			"This link has been used, or has expired. Run slipway console for a new one.")
	} else if err != nil {
		return Credential{}, err
	}
	return unseal(code, sealed)
}
