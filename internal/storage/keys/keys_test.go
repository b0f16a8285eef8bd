package keys_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/keys"
	"github.com/deltafs/deltafs/internal/testkit"
)

// issuer numbers its tokens. It runs on synctest's clock.
type issuer struct {
	*testing.T
	*keys.Cache
	calls       int
	life, delay time.Duration
	err         error
}

func withIssuer(t *testing.T, life time.Duration, test func(*issuer)) {
	synctest.Test(t, func(t *testing.T) {
		i := &issuer{T: t, life: life}
		i.Cache = keys.NewCache(func(context.Context) (keys.Keys, error) {
			i.calls++
			time.Sleep(i.delay)
			k := keys.Keys{BearerToken: fmt.Sprint(i.calls)}
			if i.life != 0 {
				k.Expires = time.Now().Add(i.life)
			}
			return k, i.err
		})
		test(i)
	})
}

// after waits, and then wants a token.
func (i *issuer) after(wait time.Duration, want string) {
	i.Helper()
	time.Sleep(wait)
	if k, err := i.Get(i.Context()); err != nil || k.BearerToken != want {
		i.Fatalf("got token %q, %v; want %q", k.BearerToken, err, want)
	}
	synctest.Wait()
}

func TestKeysAreRenewedEarlyAndNobodyWaits(t *testing.T) {
	for life, due := range map[time.Duration]time.Duration{time.Hour: 55 * time.Minute, time.Minute: 30 * time.Second} {
		withIssuer(t, life, func(i *issuer) {
			i.after(0, "1")
			i.delay = 3 * time.Second
			i.after(due-time.Second, "1")
			i.after(time.Second, "1") // which starts the renewal
			i.after(2*time.Second, "1")
			i.after(2*time.Second, "2")
			i.after(10*life, "3") // an idle store renews nothing until it is used
		})
	}
}

func TestKeysWithoutAnExpiryLastUntilRefused(t *testing.T) {
	withIssuer(t, 0, func(i *issuer) {
		i.after(0, "1")
		i.after(1000*time.Hour, "1")
		var burst sync.WaitGroup
		for range 20 {
			burst.Go(func() {
				i.Refuse()
				_, _ = i.Get(i.Context())
			})
		}
		burst.Wait()
		i.after(time.Second, "2")
		i.Refuse()
		i.after(0, "3")
	})
}

func TestOldKeysServeWhileTheSourceFails(t *testing.T) {
	withIssuer(t, time.Hour, func(i *issuer) {
		i.after(0, "1")
		i.err = errors.New("away")
		i.after(56*time.Minute, "1")
		i.after(0, "1")
		i.after(5*time.Minute-61*time.Second, "1")
		time.Sleep(time.Minute)
		testkit.WantError(i, testkit.ErrOf(i.Get(i.Context())), storage.ErrUnavailable)
		i.err = fs.ErrPermission
		time.Sleep(time.Second)
		testkit.WantError(i, testkit.ErrOf(i.Get(i.Context())), fs.ErrPermission)
		i.err = nil
		i.after(time.Second, "6")
	})
}

func TestAMissingFileOfKeysIsNotAMissingObject(t *testing.T) {
	withIssuer(t, 0, func(i *issuer) {
		i.err = fmt.Errorf("token.txt: %w", fs.ErrNotExist)
		_, err := i.Get(i.Context())
		testkit.WantMessage(i, err, "token.txt")
		if errors.Is(err, fs.ErrNotExist) || !errors.Is(err, fs.ErrPermission) {
			i.Fatalf("got %v", errors.Unwrap(err))
		}
	})
}

func TestASlowSourceOutlivesTheRequestThatGivesUp(t *testing.T) {
	withIssuer(t, 0, func(i *issuer) {
		i.delay = 5 * time.Second
		ctx, cancel := context.WithTimeout(i.Context(), 3*time.Second)
		defer cancel()
		testkit.WantError(i, testkit.ErrOf(i.Get(ctx)), context.DeadlineExceeded)
		i.after(0, "1")
	})
}

func TestKeysThatOurClockFindsExpiredAreStillTried(t *testing.T) {
	withIssuer(t, -time.Minute, func(i *issuer) {
		i.after(0, "1")
		i.after(0, "1")
		i.after(time.Second, "2")
	})
}
