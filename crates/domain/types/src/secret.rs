//! Files that no model is ever shown.

const FOLDERS: [&str; 8] = [".ssh", ".aws", ".gnupg", ".kube", ".docker", ".secrets", "secrets", ".codegenie"];
const NAMES: [&str; 9] =
    [".npmrc", ".yarnrc", ".netrc", ".pgpass", ".pypirc", ".htpasswd", ".git-credentials", ".dev.vars", "id_"];
const EXTENSIONS: [&str; 13] =
    ["env", "pem", "key", "p8", "p12", "pfx", "jks", "keystore", "ppk", "gpg", "kdbx", "tfvars", "tfstate"];
const WORDS: [&str; 8] =
    ["secret", "credential", "password", "service-account", "serviceaccount", "adminsdk", "apikey", "api_key"];
const CODE: [&str; 10] = ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "py", "rs"];

/// Whether a file's name or its text is that of a secret.
pub fn is_secret(path: &str, text: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    // `reset-password.ts` is code about a secret, and `secrets.js` probably holds one.
    let by_name = if CODE.contains(&extension) {
        ["secret", "secrets", "credentials"].contains(&stem)
    } else {
        WORDS.iter().any(|word| name.contains(word))
            || NAMES.iter().any(|it| name.starts_with(it))
            || name.split('.').skip(1).any(|part| EXTENSIONS.contains(&part))
            || folders.split('/').any(|folder| FOLDERS.contains(&folder))
    };
    by_name || name.starts_with(".env") || has_private_key(text)
}

/// The armour with a body after it, and not code that only knows the armour.
fn has_private_key(text: &str) -> bool {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    text.split("PRIVATE KEY")
        .skip(1)
        .filter(|rest| rest.starts_with("-----") || rest.starts_with(" BLOCK"))
        .any(|rest| rest[..rest.floor_char_boundary(300)].split(|c| !is_base64(c)).any(|run| run.len() >= 48))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_secrets_by_name_and_by_text() {
        let secret = ".env a/.ENV.local .envrc .env.js prod.env a/tls.KEY id_rsa .npmrc .yarnrc.yml secrets/db.txt secrets.js \
            gcp-credentials.json a.pem.bak";
        assert_eq!(secret.split(' ').find(|path| !is_secret(path, "")), None);
        let ordinary =
            "env.ts reset-password.ts cache.key.ts id_map.js secrets/rotate.ts package.json keys.js password.py";
        assert_eq!(ordinary.split(' ').find(|path| is_secret(path, "")), None);
        let armour = ["-----BEGIN RSA PRIVATE", " KEY-----"].concat();
        assert!(is_secret("a.js", &format!("const key = '{armour}\\n{}'", "Ab1+".repeat(16))));
        assert!(!is_secret("a.js", &format!("if (pem.startsWith('{armour}')) sign(pem)")));
    }
}
