//! The SQLite database of a server: libraries, conversations and reports.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde_json::json;

use crate::base::error::{Error, Explain, Result};
use crate::intake::dialogue::Conversation;
use crate::intake::report::Explanation;

const FILE: &str = "intake.sqlite3";
const REMEDY: &str = "check that the folder of --data can be written, and that its disk has room";
/// Each one takes the schema to the next version, which SQLite keeps as `user_version`. Add to them, and change none.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE libraries (id TEXT PRIMARY KEY, name TEXT NOT NULL, icon BLOB, key TEXT, data TEXT NOT NULL) STRICT;
    CREATE TABLE conversations (id TEXT PRIMARY KEY, library TEXT NOT NULL, revision INTEGER NOT NULL, state TEXT NOT NULL) STRICT;
    CREATE TABLE reports (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation TEXT NOT NULL UNIQUE REFERENCES conversations,
        revision INTEGER NOT NULL,
        finished TEXT NOT NULL,
        title TEXT NOT NULL,
        verdict TEXT NOT NULL,
        operator TEXT NOT NULL,
        argument TEXT NOT NULL,
        cause TEXT NOT NULL,
        explanation TEXT
    ) STRICT;"];
/// Reports are alike if runs gave them one cause. Where one was not reproduced, the argument at fault decides.
const REPORTS: &str = "
    SELECT own.number, own.conversation, mine.library, own.finished, own.title, own.verdict, own.explanation,
        (SELECT min(other.number) FROM reports other JOIN conversations theirs ON theirs.id = other.conversation
         WHERE other.number < own.number AND theirs.library = mine.library AND CASE
            WHEN own.cause != '' AND other.cause != '' THEN own.cause = other.cause
            ELSE own.argument != '' AND own.operator = other.operator AND own.argument = other.argument END)
    FROM reports own JOIN conversations mine ON mine.id = own.conversation
    WHERE ?1 IS NULL OR own.conversation = ?1 ORDER BY own.number DESC";

pub struct Store(Mutex<Connection>);

pub struct StoredLibrary {
    pub id: String,
    pub name: String,
    pub icon: Option<Vec<u8>>,
    /// Of the build that it was explored on. An uploaded library has none.
    pub key: Option<String>,
    pub data: String,
}

#[derive(Clone)]
pub struct Stored {
    pub id: String,
    pub library: String,
    /// It goes up with each change, so that a message which is sent twice counts once.
    pub revision: i64,
    pub conversation: Conversation,
}

#[derive(Serialize)]
pub struct StoredReport {
    pub number: i64,
    pub conversation: String,
    pub library: String,
    pub finished: String,
    pub title: String,
    pub verdict: String,
    #[serde(skip)]
    pub explanation: Option<Explanation>,
    pub duplicate_of: Option<i64>,
}

fn failed<T>(result: rusqlite::Result<T>) -> Result<T> {
    result.explain("the database failed", REMEDY)
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, what) = (folder.join(FILE), format!("cannot open {}", folder.join(FILE).display()));
        std::fs::create_dir_all(folder).explain(&what, REMEDY)?;
        let mut connection = Connection::open(&path).explain(&what, REMEDY)?;
        let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
        let version = version.explain(&what, "give --data another folder, or restore the file from a backup")? as usize;
        if version > MIGRATIONS.len() {
            let cause =
                format!("{what}: its schema has version {version}, and this release knows {}", MIGRATIONS.len());
            return Err(Error::new(cause, "upgrade tensorguard, or give --data another folder"));
        }
        // A reply is sent only after its commit has reached the disk.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").explain(&what, REMEDY)?;
        for (done, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            let transaction = failed(connection.transaction())?;
            failed(transaction.execute_batch(&format!("{migration} PRAGMA user_version = {}", done + 1)))?;
            failed(transaction.commit())?;
        }
        Ok(Self(Mutex::new(connection)))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn libraries(&self) -> Result<Vec<StoredLibrary>> {
        let connection = self.connection();
        let mut query = failed(connection.prepare("SELECT id, name, icon, key, data FROM libraries ORDER BY rowid"))?;
        let rows = query.query_map([], |row| {
            Ok(StoredLibrary {
                id: row.get(0)?,
                name: row.get(1)?,
                icon: row.get(2)?,
                key: row.get(3)?,
                data: row.get(4)?,
            })
        });
        failed(rows.and_then(Iterator::collect))
    }

    pub fn save_library(&self, StoredLibrary { id, name, icon, key, data }: &StoredLibrary) -> Result<()> {
        let sql = "INSERT INTO libraries VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET name = ?2, key = ?4, data = ?5";
        failed(self.connection().execute(sql, params![id, name, icon, key, data])).map(drop)
    }

    /// Its conversations stay, and can be opened again once a library has its name.
    pub fn remove_library(&self, id: &str) -> Result<()> {
        failed(self.connection().execute("DELETE FROM libraries WHERE id = ?1", [id])).map(drop)
    }

    pub fn begin(&self, library: &str, conversation: Conversation) -> Result<Stored> {
        let sql = "INSERT INTO conversations VALUES (lower(hex(randomblob(12))), ?1, 0, ?2) RETURNING id";
        let mut connection = self.connection();
        let transaction = failed(connection.transaction())?;
        let id = failed(transaction.query_row(sql, [library, &json!(conversation).to_string()], |row| row.get(0)))?;
        failed(transaction.commit())?;
        Ok(Stored { id, library: library.to_owned(), revision: 0, conversation })
    }

    pub fn conversation(&self, id: &str) -> Result<Option<Stored>> {
        let sql = "SELECT library, revision, state FROM conversations WHERE id = ?1";
        let row =
            self.connection().query_row(sql, [id], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, String>(2)?)));
        let Some((library, revision, state)) = failed(row.optional())? else { return Ok(None) };
        let conversation =
            serde_json::from_str(&state).explain("the stored conversation is damaged", "start a new one")?;
        Ok(Some(Stored { id: id.to_owned(), library, revision, conversation }))
    }

    /// Stores the revision that follows the stored one, with its report. It returns false if another came first.
    pub fn save(&self, stored: &Stored, title: &str, explanation: Option<Explanation>) -> Result<bool> {
        let (Stored { id, revision, conversation, .. }, mut connection) = (stored, self.connection());
        let transaction = failed(connection.transaction())?;
        let sql = "UPDATE conversations SET revision = ?2, state = ?3 WHERE id = ?1 AND revision = ?2 - 1";
        if failed(transaction.execute(sql, params![id, revision, json!(conversation).to_string()]))? == 0 {
            return Ok(false);
        }
        // A report that is taken up again keeps its number.
        failed(match &conversation.outcome {
            None => transaction.execute("UPDATE reports SET verdict = 'Reopened', argument = '', cause = '', explanation = NULL WHERE conversation = ?1", [id]),
            Some(outcome) => {
                let sql = "INSERT OR REPLACE INTO reports VALUES ((SELECT number FROM reports WHERE conversation = ?1),
                    ?1, ?2, strftime('%Y-%m-%dT%H:%M:%SZ'), ?3, ?4, ?5, ?6, ?7, ?8)";
                let operator = conversation.about.as_ref().map_or("", |about| &about.operator);
                let explanation = explanation.map(|it| json!(it).to_string());
                transaction.execute(sql, params![id, revision, title, outcome.verdict.words(), operator, outcome.argument, outcome.cause, explanation])
            }
        })?;
        failed(transaction.commit()).map(|()| true)
    }

    /// It is dropped if the report has changed meanwhile.
    pub fn save_explanation(&self, stored: &Stored, explanation: &Explanation) -> Result<()> {
        let sql =
            "UPDATE reports SET explanation = ?3 WHERE conversation = ?1 AND revision = ?2 AND explanation IS NOT NULL";
        failed(self.connection().execute(sql, params![stored.id, stored.revision, json!(explanation).to_string()]))
            .map(drop)
    }

    /// The report of one conversation, or else all, with the newest first.
    pub fn reports(&self, conversation: Option<&str>) -> Result<Vec<StoredReport>> {
        let connection = self.connection();
        let mut query = failed(connection.prepare(REPORTS))?;
        let rows = query.query_map([conversation], |row| {
            Ok(StoredReport {
                number: row.get(0)?,
                conversation: row.get(1)?,
                library: row.get(2)?,
                finished: row.get(3)?,
                title: row.get(4)?,
                verdict: row.get(5)?,
                explanation: row.get::<_, Option<String>>(6)?.and_then(|text| serde_json::from_str(&text).ok()),
                duplicate_of: row.get(7)?,
            })
        });
        failed(rows.and_then(Iterator::collect))
    }
}
