#include "gateway/net/tls.h"

#include "base/text.h"
#include "gateway/net/address.h"

#include <arpa/inet.h>
#include <glib-unix.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL, SSL_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GENERAL_NAMES, GENERAL_NAMES_free)

/* The handshake goes on whatever is wrong, so that every problem is known, and not only the last. */
static int note_problem(int good, X509_STORE_CTX *store)
{
    json_t *problems = SSL_get_app_data(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    const char *problem = X509_verify_cert_error_string(X509_STORE_CTX_get_error(store));
    if (!good && !json_has_text(problems, problem))
        json_array_append_new(problems, json_string(problem));
    return 1;
}

static bool expect_name(SSL *ssl, const char *name)
{
    if (address_parse(name, &(Address){ 0 }))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name);
    return SSL_set_tlsext_host_name(ssl, name) && SSL_set1_host(ssl, name);
}

static bool shake_hands(SSL *ssl, int fd, const Deadline *deadline, GError **error)
{
    for (;;) {
        ERR_clear_error();
        int outcome = SSL_get_error(ssl, SSL_connect(ssl));
        if (outcome == SSL_ERROR_NONE)
            return true;
        /* A server that goes on to demand the client's certificate has shown its own. */
        if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_WANT_WRITE)
            return SSL_get0_peer_certificate(ssl) ||
                   fail(error, JISR_ERROR_UNREACHABLE, "The TLS handshake failed: %s. Check that this port speaks TLS.",
                        ERR_reason_error_string(ERR_peek_error()) ?: "the server hung up");
        if (!deadline_poll(deadline, fd, outcome == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, error))
            return false;
    }
}

static void set_name(json_t *object, const char *key, const X509_NAME *name)
{
    g_autoptr(BIO) out = BIO_new(BIO_s_mem());
    X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
    char *text = NULL;
    long size = BIO_get_mem_data(out, &text);
    json_object_set_new(object, key, json_from_bytes(text ?: "", size));
}

static void set_time(json_t *object, const char *key, const ASN1_TIME *time)
{
    struct tm parts;
    g_autofree char *text = ASN1_TIME_to_tm(time, &parts) ? clock_format((gint64)timegm(&parts) * 1000) : NULL;
    field_set_text(object, key, text);
}

/* The days are rounded down, so they are negative from the moment of expiry. */
static json_t *summarise(const X509 *certificate)
{
    json_t *summary = json_object();
    set_name(summary, "subject", X509_get_subject_name(certificate));
    int days, seconds;
    if (ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(certificate)))
        field_set_int(summary, "days_left", days - (seconds < 0));
    return summary;
}

static json_t *names_of(const X509 *certificate)
{
    json_t *texts = json_array();
    g_autoptr(GENERAL_NAMES) names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        char address[INET6_ADDRSTRLEN];
        if (type == GEN_DNS)
            json_array_append_new(texts, json_from_bytes(name->data, name->length));
        else if (type == GEN_IPADD && (name->length == 4 || name->length == 16))
            json_array_append_new(texts, json_string(inet_ntop(name->length == 4 ? AF_INET : AF_INET6, name->data,
                                                               address, sizeof address)));
    }
    return texts;
}

static json_t *describe(const SSL *ssl, const X509 *certificate, const json_t *problems)
{
    json_t *result = summarise(certificate);
    g_auto(GStrv) texts = json_to_strv(problems);
    g_autofree char *problem = g_strjoinv("; ", texts);
    field_set_flag(result, "verified", !*problem && SSL_is_init_finished(ssl));
    field_set_text(result, "problem", *problem ? problem : SSL_is_init_finished(ssl) ? NULL : "the handshake failed");
    set_name(result, "issuer", X509_get_issuer_name(certificate));
    json_object_set_new(result, "names", names_of(certificate));
    set_time(result, "not_before", X509_get0_notBefore(certificate));
    set_time(result, "not_after", X509_get0_notAfter(certificate));

    guint8 digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    X509_digest(certificate, EVP_sha256(), digest, &size);
    g_autofree char *fingerprint = text_hex(digest, size);
    field_set_text(result, "fingerprint", fingerprint);
    field_set_text(result, "protocol", SSL_get_version(ssl));

    json_t *chain = json_array();
    const STACK_OF(X509) *sent = SSL_get_peer_cert_chain(ssl);
    for (int i = 0; i < sk_X509_num(sent); i++)
        json_array_append_new(chain, summarise(sk_X509_value(sent, i)));
    json_object_set_new(result, "chain", chain);
    return result;
}

json_t *tls_inspect(int fd, const char *name, const Deadline *deadline, GError **error)
{
    json_auto_t *problems = json_array();
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    g_autoptr(SSL) ssl = context && SSL_CTX_set_default_verify_paths(context) ? SSL_new(context) : NULL;
    if (!ssl || !g_unix_set_fd_nonblocking(fd, true, NULL) || !SSL_set_fd(ssl, fd) || !expect_name(ssl, name))
        return fail_null(error, JISR_ERROR_FAILED, "OpenSSL could not be set up on the gateway.");
    SSL_set_app_data(ssl, problems);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, note_problem);
    if (!shake_hands(ssl, fd, deadline, error))
        return NULL;
    const X509 *certificate = SSL_get0_peer_certificate(ssl);
    return certificate ? describe(ssl, certificate, problems)
                       : fail_null(error, JISR_ERROR_UNREACHABLE, "The server presented no certificate.");
}
