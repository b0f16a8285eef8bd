package deltakey

// UserName is the field of a commitInfo that says who made the commit, as on Databricks.
const UserName = "userName"
