//go:build spark

package spark

import "strings"

// edgeValues holds constants in groups, of which an argument first picks one.
// A group that most functions take is there in several parts.
var edgeValues = splitEach(
	`true; false; boolean(null); null`,
	`0; 1; 2; 3; -1; -2; 5; 10; 16`,
	`0; 1; 2; 7; 12; 31; 32; 36; 59; 60; 64; 65; 100; 256; 2020; -3; -100; int(null); 2147483647; -2147483648; 16777217`,
	`0Y; 1Y; -1Y; 127Y; -128Y; 3S; -15S; 32767S; -32768S; 0L; 2L; -7L; 4294967296L; 1600000000L; 9007199254740993L; 9223372036854775807L;
	-9223372036854775808L; bigint(null)`,
	`0D; -0.0D; 1D; -1D; 0.5D; 2.5D; -1.5D; 0.1D; 2.675D; 1e-7; 1e7; 123456.789D; 1e19; -1e300; 1.7976931348623157e308; 1e-300; double('NaN');
	double('Infinity'); double('-Infinity'); double(null); 0.1F; -2.5F; 0F; 1.15F; 16777216F; 3.4e38F; float('NaN'); float(null)`,
	`0.0; 1.0; 0.5; -0.5; 1.50; 2.5; -3.45; 0.001; 99.995; 59.999999; 12345.6789; 100BD; 0.00000001; 9223372036854775808; 123456789012345678.91;
	99999999999999999999999999999999999999; -0.99999999999999999999999999999999999999; CAST(1.0000005 AS decimal(38,18));
	CAST(-7 AS decimal(38,0)); CAST(3 AS decimal(10,2)); CAST(null AS decimal(5,2))`,
	`''; ' '; 'a'; 'b'; 'ab'; 'abc'; 'aXbXc'; 'Hello wORLD'; ' a b '; 'a,b,,c'; ','; 'é'; 'straße'; 'İıǅ'; 'ΟΔΟΣ'; '😀b'; 'a\nb'; '\t'; 'a\\b'; 'it\'s';
	string(null)`,
	`'0'; '1'; '2'; '-1'; '+12'; ' 12 '; '007'; '1.5'; '-.5'; '1.'; '1e2'; '1e-400'; '1d'; '0x10'; '1,000'; '128'; '2147483648'; '99999999999999999999';
	'NaN'; '-inf'; 'true'; 'N'; 'FF'; 'YQ=='; '\u007F1'; '0e50'`,
	`'2020'; '2020-2'; '2020-02-29'; '2021-02-29'; '2020-01-31 x'; '2020-01-31T'; '1969-12-31 23:59:59.5'; '2020-12-31 23:00:00-05:00'; '2020-03-08 2:30';
	'2020-01-02T03:04:05Z'; '2020-01-02 03:04Z'; '2020-07-01 12:00:00.1234567 Europe/Paris'; '2020-01-02 03:04:05 PST'; '2020-01-02 03:04:05+0130';
	'-0044-03-15'; '+12020-01-05'; '0002020-01-05'; '31/01/2020'; '20200131'; '10:11'; 'epoch'`,
	`'year'; 'MONTH'; 'week'; 'day'; 'hour'; 'second'; 'quarter'; 'mm'; 'doy'; 'MO'; 'yyyy-MM-dd'; 'dd/MM/yyyy'; 'yyyyMMdd'; 'HH:mm'; 'yyyy';
	'yyyy-MM-dd HH:mm:ss.SSS'; 'EEE d MMMM yy h a'; 'UTC'; 'America/New_York'; 'Asia/Kolkata'; '+01:30'; 'GMT-8'; 'JST'; 'utf-8'; 'UTF-16'; 'US-ASCII'`,
	`'%'; 'a%'; '_b%'; 'a\\%'; '.'; 'b*'; '(a)(b)?'; '^a|c$'; '[a-c]+'; '\\s'; '\\d+'; '\\w'; '(?i)h'; '$1'; '999'; '99.99'; '0,000'; 'S9'; '%s'; '%d'; '$.a';
	'$.a[0]'; '{"a":1}'; '{"a":[1.50,"x"],"b":null}'; '[1,2]'; 'a int'; 'a:1,b:2'; 'http://example.com/p?a=1#r'; 'HOST'; 'a%20b+c'`,
	`X''; X'00'; X'61'; X'616263'; X'C3A9'; X'FF80'; binary(null)`,
	`DATE'1970-01-01'; DATE'1969-12-31'; DATE'2020-01-31'; DATE'2020-02-29'; DATE'2021-01-03'; DATE'0001-01-01'; DATE'1582-10-10'; DATE'9999-12-31';
	DATE'-0044-03-15'; date(null)`,
	`TIMESTAMP'1970-01-01 00:00:00'; TIMESTAMP'1969-12-31 23:59:59.999999'; TIMESTAMP'2020-01-31 13:04:05.678'; TIMESTAMP'2020-03-08 02:30:00';
	TIMESTAMP'2020-11-01 01:30:00'; TIMESTAMP'0001-01-01 00:00:00'; TIMESTAMP'9999-12-31 23:59:59.999999'; timestamp(null);
	TIMESTAMP_NTZ'2020-02-29 12:00:00'; TIMESTAMP_NTZ'1900-01-01 00:00:00.5'`,
	`INTERVAL 1 DAY; INTERVAL -2 WEEKS; INTERVAL 25 HOURS; INTERVAL 1.5 SECONDS; INTERVAL '-1 02:30' DAY TO MINUTE; INTERVAL '100:05' MINUTE TO SECOND;
	INTERVAL '1 day 1 microsecond'; INTERVAL 1 MONTH; INTERVAL -3 YEARS; INTERVAL '1-6' YEAR TO MONTH; INTERVAL 0 DAYS`,
	`array(); array(1); array(3, 1, 2, 1); array(1, null); array(2L, 5L); array(1.5, 2); array(0D, -0.0D, double('NaN')); array('b', 'a', null);
	array('1', '2'); array(array(1), array(2, 3)); array(struct(1, 'a')); array(DATE'2020-01-31'); array(true, false); CAST(null AS array<int>)`,
	`map(); map('a', 1); map('b', 2, 'a', null); map(1, 'x', 2, 'y'); map(1.5, array(1)); CAST(null AS map<string,int>); named_struct('a', 1, 'b', 'x');
	named_struct('a', 2.5, 'b', null); named_struct('b', 1, 'a', 'y'); struct(1); CAST(null AS struct<a:int>)`,
)

// operatorForms holds the syntax that is not a plain call. Each ? is an operand, and each # a type.
var operatorForms = splitEach(`? + ?; ? - ?; ? * ?; ? / ?; ? % ?; ? DIV ?; - ?; + ?; ~ ?; ? & ?; ? | ?; ? ^ ?; ? << ?; ? >> ?; ? >>> ?; ? || ?;
	? = ?; ? <> ?; ? < ?; ? <= ?; ? > ?; ? >= ?; ? <=> ?; ? IS DISTINCT FROM ?; ? IS NULL; ? IS NOT TRUE; ? IS UNKNOWN; ? AND ?; ? OR ?; NOT ?;
	? + ? * ?; ? - ? - ?; ? | ? & ? ^ ?; ? || ? + ?; NOT ? = ? OR ? AND ?; ? IN (?); ? IN (?, ?); ? NOT IN (?, ?, ?); ? BETWEEN ? AND ?; (?, ?) = (?, ?);
	CASE WHEN ? THEN ? ELSE ? END; CASE ? WHEN ? THEN ? WHEN ? THEN ? END; ?[?]; (?).a; ? LIKE ?; ? ILIKE ? ESCAPE '!'; ? NOT LIKE ALL (?, ?);
	? LIKE ANY (?, ?); ? RLIKE ?; trim(LEADING ? FROM ?); substring(? FROM ? FOR ?); position(? IN ?); overlay(? PLACING ? FROM ?);
	extract(SECOND FROM ?); extract(DAY FROM ?); extract(YEAR FROM ?); timestampadd(MONTH, ?, ?); timestampadd(HOUR, ?, ?); timestampdiff(MONTH, ?, ?);
	timestampdiff(DAY, ?, ?); ? + make_interval(?, ?, ?); ? - make_interval(0, ?, 0, ?, ?, 0, ?); struct(? AS a, ?);
	 CAST(? AS #); CAST(? AS #); CAST(? AS #); CAST(? AS #); TRY_CAST(? AS #); TRY_CAST(? AS #); TRY_CAST(? AS #); ?::#;
	transform(?, x -> x + ?); transform(?, (x, i) -> i); filter(?, x -> x > ?); exists(?, x -> x = ?); forall(?, x -> x <> ?);
	aggregate(?, ?, (a, x) -> a + x); zip_with(?, ?, (x, y) -> x = y); map_filter(?, (k, v) -> v > ?); transform_values(?, (k, v) -> k)`)[0]

var castTypes = splitEach(`boolean; tinyint; smallint; int; bigint; float; double; decimal(5,2); decimal(38,0); decimal(38,30); decimal(18,6); string;
	varchar(2); binary; date; timestamp; timestamp_ntz; interval year; interval day to hour; interval second; array<int>; array<string>; array<double>;
	map<string,string>; map<int,int>; struct<x:string,y:int>`)[0]

func splitEach(lists ...string) [][]string {
	groups := make([][]string, len(lists))
	for i, list := range lists {
		for item := range strings.SplitSeq(list, ";") {
			groups[i] = append(groups[i], strings.TrimSpace(item))
		}
	}
	return groups
}
