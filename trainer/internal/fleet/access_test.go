//go:build workers

package fleet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// trainsWith runs a short training whose learner and worker both have the given flags.
func (s *natsServer) trainsWith(flags ...string) (output string) {
	s.t.Helper()
	worker := s.worker(flags...)
	worker.says("waiting")
	learner := s.learner(append(flags, "--steps", "2000")...)
	learner.exits(0, "Saved")
	worker.exits(0, "is complete")
	return learner.output() + worker.output() + string(must(os.ReadFile(learner.checkpoint())))
}

func TestAPasswordWorksAndIsNeverShown(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream+`authorization { user: ann, password: "secret,1" }`)
	as := func(user string) string { return strings.Replace(server.url, "://", "://"+user+"@", 1) }
	output := server.trainsWith("--nats", as("ann:secret%2C1"))
	for user, reason := range map[string]string{"ann:secret2": "Authorization Violation", "ann:secret,1": "%2C"} {
		worker := server.worker("--nats", as(user))
		worker.exits(1, reason)
		output += worker.output()
	}
	if strings.Contains(output, "secret") {
		t.Error("the password is in the output or the checkpoint")
	}
}

func TestACredentialsFile(t *testing.T) {
	t.Parallel()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	id := func(key nkeys.KeyPair) string { return must(key.PublicKey()) }
	claims := jwt.NewAccountClaims(id(account))
	claims.Limits.MemoryStorage = jwt.NoLimit
	server := startServer(t, jetStream+fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }",
		must(jwt.NewOperatorClaims(id(operator)).Encode(operator)),
		id(system), must(jwt.NewAccountClaims(id(system)).Encode(operator)), id(account), must(claims.Encode(operator))))
	credentials := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(id(user)).Encode(account)), must(user.Seed())))

	server.trainsWith("--nats-creds", write(t, "user.creds", string(credentials)))
	server.worker().exits(1, "Authorization Violation")
	server.worker("--nats-creds", "absent.creds").exits(1, "absent.creds")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	// One certificate is the authority, the server's and the client's.
	private := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	save := func(kind string, der []byte) string {
		return write(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert := save("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)))
	key := save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
	server := startServer(t, jetStream+fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30 }", cert, key))

	server.trainsWith("--nats-ca", cert, "--nats-cert", cert, "--nats-key", key)
	server.worker("--nats-cert", cert, "--nats-key", key).exits(1, "unknown authority")
	server.worker("--nats-ca", cert).exits(1, "cannot connect")
}
