//! How the types that are written as text appear in the API's document.

/// Gives a type this schema wherever it is used.
macro_rules! described_as {
    ($name:ident $(<$param:ident>)?, $schema:tt) => {
        impl$(<$param>)? schemars::JsonSchema for $name$(<$param>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use described_as;

/// Stands for [`jiff::Timestamp`], which schemars does not know.
pub struct Time;
described_as!(Time, {"type": "string", "format": "date-time"});

/// Stands for [`jiff::SignedDuration`].
pub struct Length;
described_as!(Length, {"type": "string", "examples": ["30m", "2h 30m", "PT2H30M"]});
