package classify

import (
	"strings"
	"unicode/utf8"
)

// A concept lists the ways to say one thing, between bars. Each is whole words,
// unless a final star lets its last word run on, or it is Chinese, which has no spaces.
type concept string

// in reports whether the output of [words] expresses c.
func (c concept) in(text string) bool {
	for phrase := range strings.SplitSeq(string(c), "|") {
		phrase, open := strings.CutSuffix(phrase, "*")
		for at := 1; phrase != "" && at < len(text); at++ {
			next := strings.Index(text[at:], phrase)
			if next < 0 {
				break
			}
			at += next
			if phrase[0] >= utf8.RuneSelf || text[at-1] == ' ' && (open || text[at+len(phrase)] == ' ') {
				return true
			}
		}
	}
	return false
}

const (
	spent concept = "hit|reach*|exceed*|exhaust*|out of|maxed out|breached|used up|used all|used your|used 100|deplet*|over your|over the|over its|over quota|ran out|run out|consumed all|" +
		"fully used|run through|no remaining|no more|none left|no quota|" +
		"已达|达到|用尽|用完|耗尽|超出|超过|超限"
	lacking concept = "too low|insufficient|not enough|not have enough|dont have enough|not sufficient|不足"
	absent  concept = "not found|not be found|not exist|doesnt exist|no such|unknown|could not find|couldnt find|cannot find|unable to find|no longer exists|不存在"
	tooBig  concept = "too long|too large|too big|exceed*|overflow*|longer than|larger than|greater than|过大|过长|超长|超过|超出"
	// barred says that something exists, and may not be used.
	barred concept = "cant use|cannot use|may not use|not have access|dont have access|doesnt have access|no access|not accessible|not allowed|not permitted|not enabled|not eligible|ineligible|" +
		"not entitled|not in allowed|not in the allowed|not included|access denied for|is denied|disabled|deactivated|restricted|was denied|must be verified|opt in|" +
		"turned off|lack access|lacks access|禁用|禁止|封禁|未开通"
	ended concept = "no longer|deprecated|decommissioned|retired|discontinued|end of life|end of its life|been removed|was removed|shut down|sunset*|been renamed|已下线|已停用"

	money   concept = "credit|credits|balance|funds|wallet|prepaid|deposit|余额"
	quota   concept = "limit|limits|quota|quotas|allowance|allocation|allotment|cap|额度|配额|上限|限额"
	model   concept = "model|models|deployment|opus|sonnet|haiku|fable|模型"
	session concept = "session|sessions|conversation|conversations|thread|rollout|chat"
	secret  concept = "api key|api keys|apikey|deployment key|secret key|api token|subscription key|access key|ak|access token|auth token|refresh token|token refresh|token exchange|security token|" +
		"access tokens|token data|session token|credential*|bearer|oauth|sso|login|jwt|令牌|密钥"
	brief  concept = "per min*|per second|per sec|rpm|tpm|itpm|otpm|tps|qps|concurren*|parallel request*|simultaneous*|in flight|并发|分钟内|每分钟|每秒"
	window concept = "hour|hours|hourly|5h|day|today*|daily|week|weekly|month|monthly|rpd|tpd|billing cycle|usage window|小时|本周|本月|今日|当日|每天|每日|每周|每月"
	// passing says that a trouble will end by itself.
	passing concept = "temporar*|currently|right now|at the moment|try again later|retry later|again shortly|again in a|稍后|暂时"
	// unparsed says that a reply arrived, and could not be read.
	unparsed concept = "json parse|json input|not valid json|invalid json|unexpected token|type validation"
	// malformed says that the request itself is at fault.
	malformed concept = "invalid|malformed|unsupported|not supported|must|required|missing|parameter|schema"
	// badField says so beyond doubt, whatever status or sentence is wrapped around it.
	badField concept = "unknown parameter|unsupported parameter|invalid schema|missing field|unknown field|unknown variant|invalid type|invalid value|" +
		"unsupported value|extra inputs|field required|not a valid value|input should be|jinja|requires jinja|cannot unmarshal|failed to deserialize|improperly formed|malformed request|invalid json payload"
	// unreachable says that a request never got an answer.
	unreachable concept = "econnreset|econnrefused|econnaborted|etimedout|enotfound|eai again|enetunreach|enetreset|ehostunreach|ehostdown|esockettimedout|" +
		"unable to verify leaf|und err|err http2|nghttp2|err socket|err connection|err network|goaway|dial tcp|i o timeout|error timeout of|deadline exceeded|deadline expired|incomplete json segment|" +
		"socket hang up|fetch failed|request to failed|" +
		"error sending request|failed to send request|error decoding response body|premature close|other side closed|error terminated|failed terminated|unexpected eof|error unavailable|" +
		"network error|is unreachable|no internet|typo in the url|went to sleep|dns error|name resolution|no such host|" +
		"unable to connect|cannot connect|could not connect|couldnt connect|failed to connect|cant reach|cannot reach|could not reach|unable to reach|failed to reach|proxy connect|incomplete chunked|trouble connecting|" +
		"transport error|no route to host|host unreachable|network failure|connection attempts failed|connect eperm|connect eacces|bad record mac|lost contact|not be reached|establish a connection|" +
		"be offline|are offline|no data received|never arrived|zlib error|decompression error|" + proxyFault + "|" +
		"response stalled|stopped arriving|mid response|empty or malformed response|no response from"
	// proxyFault is a proxy's own refusal, whose status says nothing of the user's account.
	proxyFault concept = "proxy authentication|proxy asked for|proxy refused|tunneling socket|unsuccessful tunnel|tunnel connection failed|connect tunnel failed"
	// unfinished is how the CLIs report a response that the vendor gave but did not finish.
	unfinished concept = "incomplete response returned|truncated by max tokens|output token maximum|empty response from model|model stream ended|no response was returned|" +
		"no output generated|no choices|no candidates|empty completion|any assistant messages|tool use failed|failed generation|failed to call a function|" +
		"response truncated|response was truncated|malformed function call|malformed tool call|missing finish reason|without a finish reason|without finish reason|" +
		"unexpected tool call|without valid content|invalid stream|stream was invalid"
	// feature is a part of a request, or of a response, that a model may lack.
	feature concept = "parameter*|param|field|property|schema|value|metadata|tool|tools|function|image*|audio|video|pdf|file|attachment*|" +
		"thinking|reasoning|effort|temperature|max tokens|prefill|role|caching|streaming|search|json mode|" +
		"does not support|doesnt support|for this model|with this model|by this model|on this model"
	// crash is a fault in the CLI's own code or on its machine.
	crash concept = "type error|" + bug + "|enoent|eacces|eperm|enospc|erofs|emfile|eisdir|enotdir|eexist|ebusy|ebadf|enomem|sqlite*|segmentation fault|disk full|no space left"
	// bug lacks "type error", which is also how Node reports a failed request.
	bug concept = "syntax error|range error|" + codeFault
	// codeFault is a bug whose message quotes names from the CLI's code.
	codeFault concept = "reference error|cannot read propert*|cannot set propert*|cannot destructure|is not a function|is not an object|is not iterable|is not a constructor|assertion failed|panicked"
	// unfit says that the CLI's installation, machine or terminal cannot run it.
	unfit concept = "cannot find module|cannot find package|module not found|optional dependency|binary not installed|reinstall*|native binding|native module|shared libraries|unsupported platform|" +
		"glibc|exec format error|illegal instruction|" +
		"requires node*|requires git|not a terminal|not a tty|raw mode|interactive terminal|eaddrinuse"
	// misused says that the CLI was called wrongly.
	misused concept = "cannot use both|mutually exclusive|for more information try|please fix and try|must provide a message|approval mode|not enough arguments|invalid values|trust level|" +
		"trusted folder*|only whitespace|how to fix|remove this setting|fix the configuration"
	// service is whatever answers a request.
	service concept = "upstream|provider|backend|engine|runner|service|server|servers|endpoint|api|gateway|bedrock|cluster|the system|channel|channels|服务|系统|上游|供应商|渠道"
	// offer is advice on getting more, which says nothing of what ran out.
	offer concept = "purchase more|buy more|to purchase|to buy|for higher|for more"
	// local is a limit of the machine or of the CLI.
	local concept = "disk|file|files|recursion|memory|heap|stack|depth|size limit|retry limit|time limit|output|inotify|watchers|" +
		"buffer|storage|process|listeners|redirect*|character*|line|lines|turn|turns|step|steps|tool|tools|image|images|loop|edquot|thread limit|attachment*|denial*|clipboard|keychain|keyring|port|background"
)
