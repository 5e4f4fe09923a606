#include "gateway/skills/trust.h"

static const char *host_key(const Host *host)
{
    return host ? host->name : "";
}

bool trust_grant(Db *db, const Skill *skill, GError **error)
{
    Digest digest = skill_files_digest(skill->files);
    return db_run(db, error, "INSERT OR REPLACE INTO trusted_skills VALUES (?, ?, ?)", host_key(skill->host),
                  skill->item->name, digest.hex);
}

bool trust_withdraw(Db *db, const Host *host, const char *name, GError **error)
{
    return db_run(db, error, "DELETE FROM trusted_skills WHERE host = ? AND name = ?", host_key(host), name);
}

char *trust_pinned(Db *db, const Host *host, const char *name, GError **error)
{
    json_auto_t *row =
        db_row(db, error, "SELECT digest FROM trusted_skills WHERE host = ? AND name = ?", host_key(host), name);
    return g_strdup(field_text(row, "digest"));
}

static Skill *read_whole(Gateway *gateway, const Host *host, const char *name, const Deadline *deadline, GError **error)
{
    g_autoptr(Catalog) catalog = bundle_catalog(gateway->bundle);
    GError *failure = NULL;
    Skill *skill = project_skill(&(Project){ host, catalog, deadline }, name, SKILL_EVERY_FILE, &failure);
    if (failure)
        g_propagate_error(error, failure);
    if (skill || failure)
        return skill;
    const Item *item = catalog_find(catalog, ITEM_SKILL, name);
    return item ? skill_local(catalog, item, SKILL_EVERY_FILE, error)
                : fail_null(error, JISR_ERROR_NOT_FOUND, "There is no skill %s. bundle_read {} lists them.", name);
}

static bool check_trust(Db *db, const Skill *skill, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const char *name = skill->item->name;
    g_autofree char *pinned = trust_pinned(db, skill->host, name, &failure);
    if (failure)
        return fail_with(error, &failure);
    Digest digest = skill_files_digest(skill->files);
    return g_strcmp0(pinned, digest.hex) == 0 ||
           fail(error, JISR_ERROR_NEEDS_APPROVAL,
                "The skill %s %s, so its scripts cannot run. Ask the owner to read it and run `jisr skills trust "
                "%s%s%s`.",
                name, pinned ? "has changed since the owner trusted it" : "is not trusted", name,
                skill->host ? " --host " : "", host_key(skill->host));
}

Skill *skill_trusted(Gateway *gateway, const Host *host, const char *name, const Deadline *deadline, GError **error)
{
    g_autoptr(Skill) skill = read_whole(gateway, host, name, deadline, error);
    return skill && check_trust(gateway->db, skill, error) ? g_steal_pointer(&skill) : NULL;
}
