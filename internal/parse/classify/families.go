package classify

import "github.com/reins/reins/event"

// A family is a set of concepts that name a cause when one clause has them all.
type family struct {
	code event.Code
	all  []concept
	// unless rules a clause out.
	unless concept
	// context must be somewhere in the text too.
	context concept
	// elsewhere rules the whole text out.
	elsewhere concept
	// finalOnly marks wording that healthy runs log.
	finalOnly bool
	// withoutStatus marks wording that counts only when no server has answered.
	withoutStatus bool
	// vague marks wording that gives way to a malformed request, and to a status with a cause of its own.
	// A 403 is not such a status, because vendors use it for every kind of refusal.
	vague bool
}

func (f family) matches(clause string) bool {
	for _, c := range f.all {
		if !c.in(clause) {
			return false
		}
	}
	return !f.unless.in(clause)
}

// badPart is a complaint about one part of a request. Gateways pass it on under
// any status, and it may mention a key, a model or a limit on its way.
var badPart = family{
	all: []concept{
		"parameter*|param|params|field|fields|property|schema|messages|role|roles|tool|tools|function call*|function response|image*|content block*|" +
			"max tokens|temperature|reasoning|thinking|thought signature|encrypted content|参数",
		"invalid|not valid|malformed|unsupported|not support*|doesnt support|must|required|missing|expected|not permitted|unrecognized|not match|cannot be|should be|无效|有误|非法|不支持",
	},
	unless: secret + "|redirect|client id",
}

// families is in order of precedence: the first that matches decides.
var families = [][]family{cliFamilies, responseFamilies, sizeFamilies, limitFamilies, modelFamilies, authFamilies, serviceFamilies, adviceFamilies, topicFamilies, setupFamilies, passingFamilies}

// cliFamilies are the troubles of the CLI itself.
var cliFamilies = []family{
	{code: event.Busy, finalOnly: true, all: []concept{session + "|database|sqlite|local data|instance is",
		"active writer|is in use|locked|another process|another instance|another client|process is using|is busy|sqlite busy|already running|already active|currently running"}},
	{code: event.StartFailed, finalOnly: true, all: []concept{"error loading config*|failed to load configuration|invalid configuration in|invalid project config|configuration is invalid|" +
		"config invalid error|config json error"}, unless: "mcp|" + secret},
	// Runs that start together race to refresh one login, and the loser may try again.
	{code: event.Unavailable, all: []concept{"refresh*", "another", "process|instance"}},
	// An id that was used before is a wrong call, which no waiting will fix.
	{code: event.StartFailed, all: []concept{"session id", "already in use|already exists"}},
	{code: event.UnknownSession, finalOnly: true, all: []concept{session, absent + "|no conversation*|no rollout|no session*|no thread|thread not loaded|no previous|no saved|invalid session id*|" +
		"valid session id|not be resumed|was deleted|has been deleted"},
		unless: "method|model|token|error unknown|unknown error|option|argument|flag|field|parameter|variant|command|data|directory|table|column|binding|module|package|header|item|role|chat completion*"},
	{code: event.Unsupported, finalOnly: true, withoutStatus: true, all: []concept{"sandbox*|bwrap|bubblewrap|landlock|seatbelt|seccomp",
		"unavailable|not available|no sandbox is|not installed|not supported|unsupported|missing|could not|couldnt|cannot|unable|fail*|not permitted|no permissions|not found|" +
			"refusing|permission denied|not provided|not able|needs access|setup error|setup refresh|error running|error applying|execvp"},
		unless: "argument|option|invalid value"},
	{code: event.Unsupported, finalOnly: true, all: []concept{"version|client|cli|版本", "requires version|below the minimum|requires a newer|newer version is required|too old|version is too low|" +
		"版本过低|outdated|out of date|needs an update|no longer supported|is deprecated|update required"},
		unless: "model version|api version|node*"},
	{code: event.Unsupported, finalOnly: true, all: []concept{"or newer|or later", "is required|requires"},
		unless: "api version|node*|git|glibc|" + model},
	{code: event.Unsupported, finalOnly: true, vague: true, all: []concept{"minimum version|upgrade your cli|update your cli|client version|please upgrade to the latest|please update to the latest|unsupported client|this version of"},
		unless: "api version|node*", context: "update|upgrade"},
	{code: event.StartFailed, finalOnly: true, all: []concept{"unknown option*|unknown argument*|unknown flag|unknown command|unexpected argument|unrecognized option|" +
		"unrecognized argument*|unrecognized subcommand|invalid option|flag provided but|required arguments|cannot be used with|argument missing|too many arguments|no prompt provided|" +
		"input must be provided|no input provided|inside another"}},
	{code: event.StartFailed, finalOnly: true, all: []concept{"untrusted|not trusted|a trusted|trust required", "directory|folder|workspace|project"}},
	{code: event.StartFailed, finalOnly: true, all: []concept{"as root|sudo|root privileges", "cannot|refus*|not allowed|must not"}},
	{code: event.MaxTurns, all: []concept{"max turns|maximum turns|number of turns|turn limit|session turns|max steps|step limit", spent + "|error max turns"}},
	{code: event.Budget, all: []concept{"max budget|maximum budget|usd budget", spent + "|error"}, unless: "team|key|user"},
}

// responseFamilies are the ways in which a model declines or breaks off.
var responseFamilies = []family{
	{code: event.Refused, all: []concept{"safeguard*|usage policy|usage policies|usage guidelines|content policy|content filter*|content management policy|safety|moderation|" +
		"prohibited content|cybersecurity|cyber|guardrail*|responsible ai|recitation|content policies|content security|content review|acceptable use|审核|安全",
		"flagged|violat*|block*|trigger*|filtered|reject*|refus*|declin*|halted|safety reasons|suspicious|limited|extra caution|拦截|未通过|不通过"}, unless: "endpoints|policy violation error|safety margin|" + badField},
	{code: event.Refused, finalOnly: true, all: []concept{"content|prompt|request|response", "violat*|response was blocked", "policy|policies|terms of|guidelines"},
		unless: "policy violation error|account|organization*|security policy"},
	{code: event.Refused, finalOnly: true, all: []concept{"block reason"}, unless: "unspecified|none|null|undefined"},
	{code: event.Refused, all: []concept{"content|prompt|input|output|request|message|内容", "inappropriate|unsafe content|sensitive content|withheld|high risk|exists risk|was flagged|been flagged|敏感|违规|不合规|不安全"}},
	{code: event.Refused, finalOnly: true, all: []concept{"content|prompt|message|output", "content blocked|content rejected|prompt blocked|was blocked|is blocked|blocked by|rejected by|was filtered|censor*"},
		unless: malformed + "|request blocked|cloudflare|firewall|" + quota},
	{code: event.Refused, finalOnly: true, withoutStatus: true, all: []concept{"request blocked|extra caution|as a precaution"}, unless: "upstream|provider|server|gateway|proxy|cloudflare|firewall|sandbox*|policy"},
	{code: event.Refused, all: []concept{"cant help with|cannot help with|cant assist with|cannot assist with|can only assist|declined to answer|declined to respond|declined to continue|" +
		"refused to answer|refused to respond|model refused|model declined|cant generate|cannot generate that|" +
		"reason refusal|due to safety|due to recitation|forbidden terms|personally identifiable|sensitive words|内容违规"}, unless: "unprocessable"},
	// The words for an unfinished response sound like an outage, which waiting would cure.
	{code: event.Incomplete, finalOnly: true, all: []concept{unfinished}},
	{code: event.Incomplete, finalOnly: true, withoutStatus: true, all: []concept{model + "|llm|assistant|api|provider|response",
		"empty response|empty text|response was empty|response is empty|reply was empty|empty output|returned no|produced no|without producing|no content|no output|usable output"},
		unless: malformed + "|upstream|gateway|proxy|server|http|models|key|token"},
	{code: event.Incomplete, finalOnly: true, all: []concept{"finish reason", "without|missing|no finish reason|continued after|reason length|reason max tokens"}, unless: badField + "|" + unreachable},
	{code: event.Incomplete, finalOnly: true, all: []concept{"tool call|tool calls|tool arguments|function call", "model produced|model emitted|model returned|model generated|error parsing|" +
		"failed to parse|not be parsed|call validation failed"}, unless: "following errors"},
	{code: event.Incomplete, finalOnly: true, all: []concept{"response|reply|answer|generation", "cut off|cut short|truncated", "max tokens|token limit|output limit|length limit"}},
}

// sizeFamilies tell a request that is too large from the limits that count tokens too.
var sizeFamilies = []family{
	// A request larger than a whole minute's allowance never gets through.
	{code: event.ContextOverflow, all: []concept{"request too large"}},
	// Google gives a model that the free tier lacks a quota of nothing.
	{code: event.Credit, all: []concept{"free tier", "limit 0"}},
	{code: event.UsageLimit, all: []concept{quota + "|too many", "per day|daily|rpd|tpd|per 86400s"}, unless: local + "|spend*|budget", context: spent + "|too many"},
	{code: event.RateLimit, all: []concept{quota + "|too many|maximum number|reached|exceeded|allows|过高|限制", brief}, unless: local},
	// Google and DashScope throttle in the words with which OpenAI asks for payment.
	{code: event.RateLimit, all: []concept{"current quota|quota exceeded"}, unless: window + "|free allocated", context: "retry in|retry delay|please increase|ratelink"},
	{code: event.RateLimit, all: []concept{"quota", spent}, unless: local, context: "seconds", elsewhere: window + "|reset*|billing|minutes"},
	{code: event.ContextOverflow, all: []concept{"context window|context length|context limit|context size|n ctx|max model len|maximum context|prompt length|input length|token count",
		tooBig + "|" + spent + "|maximum|full|cannot truncate|is only|only be|only supports|up to|but|however"}, unless: "rate limit|quota|value for"},
	{code: event.ContextOverflow, all: []concept{"prompt budget|context budget|input budget|prompt token budget|input token budget|prompt token limit|input token limit|model token limit|session token limit|max message tokens",
		tooBig + "|" + spent + "|not fit|doesnt fit"}, unless: "rate limit|quota|resets|" + window + "|" + money},
	{code: event.ContextOverflow, all: []concept{"prompt|input|conversation|session|thread is|context|request|payload|message|messages|history|输入|上下文|请求体",
		"request is larger|payload exceeds|context is full|context is exhausted|grown beyond|not fit|doesnt fit|too long|too large|too big|overflow*|no longer fits|过长|超长|过大"},
		unless: "file|image|argument list|took|taking|string too long|array too long|header|reset reason"},
	{code: event.ContextOverflow, all: []concept{"prompt|input|inputs|conversation|message|messages|history|context|request body|request payload|输入|上下文", tooBig + "|past the|over the max*|more than the model",
		"tokens|length|token limit|message limit|bytes|长度|token数"},
		unless: "rate limit|quota|output|credits|image|max tokens|string too long|array too long"},
	{code: event.ContextOverflow, all: []concept{"input length|input tokens|inputs tokens|prompt tokens|total tokens|tokens in request|seq len|sequence length",
		"more than|less than|at most|should be|must be|range of"}, unless: "rate limit|quota|credits"},
	{code: event.ContextOverflow, all: []concept{"request size|request body|body size|payload size|message size|request exceeds the maximum|context", "exceeds|to the limit|thrashing"}, unless: "rate limit|quota|" + money},
	// A server that subtracts the prompt from its window is left with less than nothing.
	{code: event.ContextOverflow, all: []concept{"max tokens must be at least 1 got"}, unless: "got 0"},
	{code: event.ContextOverflow, all: []concept{"too many tokens in|has too many tokens|too many input tokens|too many prompt tokens|contains too many tokens|too many total"}},
	{code: event.ContextOverflow, all: []concept{"tokens|token limit", tooBig, "model|models|maximum|allowed"}, unless: "rate|quota|output|completion|max tokens|maximum tokens you|usage|plan|" + window + "|" + money},
}

// limitFamilies tell a throttle, a window that resets, and a want of payment apart.
var limitFamilies = []family{
	// One model that the plan lacks is no want of payment, since another model will work.
	{code: event.UnknownModel, finalOnly: true, all: []concept{model, "plan|plans|tier|subscription|subscribers", "not support|not include*|not in your|not yet include|not available|unavailable|requires|only available"},
		unless: money + "|" + quota + "|" + feature + "|extra usage|expired"},
	{code: event.UsageLimit, all: []concept{money + "|spend*|budget|usage", spent}, unless: local + "|rate limit", context: "resets|will reset|try again at|refreshed in|regain access|until the next"},
	{code: event.UsageLimit, all: []concept{"usage limit|quota|window|allotment", spent + "|consumed", window}, unless: local},
	{code: event.UsageLimit, all: []concept{"free usage|included usage|included credits|included ai credits|free requests|free messages|monthly included|premium requests|your capacity|" +
		"free tier quota|quota resets|quota will reset", spent + "|remaining|reset*"}},
	{code: event.Credit, all: []concept{money, lacking + "|enough credits|exhaust*|deplet*|out of|used all|used up|no credits|0 credits|is empty|negative|requires more|expired|doesnt include|not include|any credits|required"}},
	{code: event.Credit, all: []concept{"spend*|budget|billing|key limit|cost limit|hard limit|additional usage|" + money, spent},
		unless: local + "|rate limit|billing cycle|billing period|thinking|retry budget|token budget|exceeds budget|exceed budget|" + offer},
	{code: event.Credit, all: []concept{"insufficient quota|payment required|payment is|billing error|plan and billing|add funds|past due|payment method|payment instrument|out of usage|" +
		"good standing|account overdue|need quota|in arrears|unpaid|please recharge|please top up|only afford|欠费|请充值|预扣费"}, unless: "free allocated"},
	{code: event.Credit, all: []concept{"quota|额度", lacking}, unless: local},
	{code: event.Credit, all: []concept{"extra usage|usage credits", "required|requires|out of|draw*|uses|not enabled"}},
	{code: event.Credit, all: []concept{"bill|billing|payment|subscription|membership|trial|promotion|plan|free tier|free period|free beta|套餐|订阅",
		"billing is disabled|billing disabled|not active|no active|inactive|not enabled|to be enabled|issue with|payment failed|is over|overdue|expired|ended|lapsed|discontinued|has been exhausted|unable to verify|到期"},
		unless: "api key|access token|token expired|credential*|session|login|will be"},
	{code: event.Credit, all: []concept{"bill|billing|payment|subscription", "disabled"}, unless: "organization|access|key"},
	{code: event.Credit, all: []concept{"usage", "disabled|turned off|set to 0"}, unless: "statistics|stats|data|reporting|tracking"},
	{code: event.UsageLimit, all: []concept{quota, spent, window + "|usage|session|plan|subscription|free|premium|tier|使用"}, unless: local + "|rate limit|rate limits"},
	{code: event.UsageLimit, all: []concept{"rate limit", spent, window + "|session"}, unless: "try again|retry|wait"},
	{code: event.UsageLimit, all: []concept{"requests|messages|tokens|usage", "reached the end|run through|0 messages|out of messages|0 requests left|no requests|no messages|none left|maxed out|" +
		"used up|used all", window + "|billing period|until|tomorrow"}},
	{code: event.UsageLimit, all: []concept{"too many", window}, unless: local + "|try again|retry|wait|computers|devices|accounts"},
	// An overloaded service may answer as if it throttled.
	{code: event.Unavailable, all: []concept{"overload*|at capacity|over capacity|no capacity|out of capacity|insufficient capacity|capacity exceeded|capacity constraints|capacity is|max capacity|too hot|" +
		"high demand|heavy demand|high load|high traffic|higher than usual|heavy load|model is busy|server is busy|service is busy|servers are busy|server busy|too busy|are busy|queue is full|" +
		"warming up|model not ready|model is not ready|model is loading|model is currently loading|loading model|高峰|负载|繁忙|访问量过大"}, unless: "may be|overloads|field|parameter|" + crash, elsewhere: badField},
	// A gateway has run out of its own accounts, and the user's key is sound.
	{code: event.Unavailable, all: []concept{"no available|all accounts limited|no valid channel|no healthy|no auth available|no provider available|no providers available|no deployments available|" +
		"no instances available|no workers|circuit breaker|熔断|upstreams failed|providers failed|accounts failed|pool is empty|无可用|没有可用"},
		unless: "tool|tools|port|ports|available models|quota|" + money},
	{code: event.RateLimit, all: []concept{"rate limit*|ratelimit*|rate exceeded|request rate|too many requests|too many tokens|too many connections|too many websocket|too many calls|" +
		"too many pending requests|too quickly|too rapidly|too fast|request frequency|high frequency|burst limit|between requests|cooling down|too frequent*|slow down|throttl*|limiting requests|" +
		"speed limited|request limit reached|request limit has been|request limit exceeded|速率限制|请求过多|过于频繁|频率|限流"},
		unless: "approaching|limit remaining|fetch|allowed|event|check failed|type error|undefined"},
	{code: event.RateLimit, all: []concept{"resource exhausted|resource has been exhausted"}, unless: local},
	{code: event.UsageLimit, all: []concept{"your|youve|you have|youre|you are", quota + "|capacity|usage", spent}, unless: local},
	{code: event.UsageLimit, all: []concept{"quota|allowance|额度|配额", spent}, unless: local},
	{code: event.UsageLimit, all: []concept{"limit", spent}, unless: local, context: "resets|will reset"},
	{code: event.Credit, all: []concept{"upgrade to|upgrade plan*|upgrade your|requires|only available", "plan|plans|subscription"}, unless: offer + "|mode|available for coding|switch to auto"},
}

var modelFamilies = []family{
	{code: event.UnknownModel, finalOnly: true, all: []concept{"unknown model|no model named|not a known model|invalid model|unsupported model|unrecognized model|no such model|not a valid model|" +
		"not a recognized model|no model available|" +
		"no endpoints found|no endpoints available|no allowed providers|unknown provider|no provider supported|find a provider|model not loaded|cannot use this model|access to this model requires|" +
		"issue with the selected model|requested entity was not found|" +
		"named models|couldnt set model|supported model names|supported api model names|a supported model|valid models|provider not found|max mode required"},
		unless: "output|response|some requested|or your request|model version error|that support|that can handle"},
	{code: event.UnknownModel, finalOnly: true, vague: true, all: []concept{"no", "model available|model is available|models loaded|models available|models found|models are available"}, unless: passing},
	{code: event.UnknownModel, finalOnly: true, all: []concept{"model is unavailable|model unavailable|model denied|find model|find the model|find a model|locate the model|enable this model|to load model"}, unless: passing},
	{code: event.UnknownModel, finalOnly: true, all: []concept{model, barred + "|" + ended + "|not found|not be found|not exist|doesnt exist|not serve*|not offered|not recogni*|dont recogni*|" +
		"list doesnt include|not supported|isnt supported|not available|isnt available|" +
		"not servable|not deployed|not configured|is invalid|not valid|as legacy|不存在|无权|不支持"},
		unless: passing + "|model turn|config toml|countries|metadata|parameter|unsupported value|effort|role|temperature|prefill|function call*|tool|tools|image*|file|with this model|for this model|by this model|on this model|" +
			"supported for model|supported with model|supported by model|supported on model|not enabled for model*|list models|deployment key|invoke model operation"},
}

var authFamilies = []family{
	{code: event.Auth, all: []concept{"not logged in|not signed in|logged out|signed out|not authenticated|unauthenticated|unauthorized|unauthorised|not authorized|not licensed|valid license|named user|" +
		"reauthenticat*|re authenticat*|re login|relogin|未登录|先登录|重新登录|invalid grant|sign in again|log in again|login again|please log in|please login|please sign in|sign in to continue|" +
		"log in to continue|run login|auth method|auth type|authentication type|session expired|session has expired|" +
		"missing environment variable|region setting|region is missing|google cloud project|verify your account|caller does not have permission|operation not allowed|no eligible|" +
		"not a member|device code|user not found|identity verification|phone verification|not on the allowlist|saml|has not been used in project|no provider configured|blocked by upstream"}, unless: "switch to|no need"},
	{code: event.Auth, all: []concept{"auth|authenticat*|authoriz*|login|sign in|身份验证|鉴权|认证",
		"authentication error|authentication failed|unable to authenticate|authorization header|required|invalid|missing|expired|no authentication|no auth|not supported|not allowed|incompatible|失败"}, elsewhere: unreachable},
	// A sign-in that never reached the server says nothing of the account.
	{code: event.Auth, vague: true, all: []concept{"auth|authenticat*|authoriz*|sign in|log in|" + secret, "fail*|error|unable|could not|couldnt|cannot|timed out"},
		unless: "property|schema|parameter|temporarily|" + crash, elsewhere: unreachable},
	{code: event.Auth, all: []concept{secret, "invalid|incorrect|not valid|bad|expired|revoked|missing|rejected|not set|unset|empty|wrong|malformed|not found|not exist|not configured|not provided|" +
		"no api key|no credentials|no access token|refreshed|" +
		"required|must specify|must be set|could not load|unable to locate|leaked|disabled|discontinued|blocked|only authorized|not meet|insufficient|无效|过期|失效|禁用"},
		unless: "property|schema|eacces|eperm|erofs|enospc"},
	{code: event.Auth, all: []concept{"key|token|your access", "not accepted|no longer valid|expired|revoked|invalidated|key is blocked|key is not enabled|key is disabled|been disabled|" +
		"key rejected|token rejected|invalid token*|token is invalid"}, unless: "syntax|json|cache|page"},
	{code: event.Auth, finalOnly: true, all: []concept{"the terms|terms of service|consumer terms|terms of use|our policies", "accept|updated|terminated|suspended|disabled"}},
	{code: event.Auth, all: []concept{"account|organization|organisation|org|this workspace|your workspace|this project|your team|this ip|your ip|access program|your administrator|your admin|用户已被|" +
		"账号|账户", barred + "|under review|suspended|banned|on hold|terminated|been blocked|is blocked|locked|been deleted|not active"}, unless: "parameter"},
	// A key or a plan that is sold for one product is used with another.
	{code: event.Auth, all: []concept{"only be used|only authorized|only available for|only for use", "key|token|tier|plan|subscription|coding agents|" + secret}},
	{code: event.Auth, vague: true, finalOnly: true, all: []concept{"error forbidden|access forbidden|access is forbidden|access is disabled|you have been blocked|access denied|denied access|" +
		"denied on resource|insufficient permission*|无权"}, unless: local + "|" + feature + "|path|directory", elsewhere: crash},
	{code: event.Auth, all: []concept{"country|countries|territory|user location|your location|your region", "not offered|not supported|unsupported|not available|not allowed"}},
	{code: event.Auth, all: []concept{"access denied|permission denied|was denied", "policy|resource|project|subscription|account"}, unless: "eacces|os error|open|mkdir"},
}

var serviceFamilies = []family{
	// These outweigh a 400, under which gateways pass on their outages too.
	{code: event.Unavailable, all: []concept{"service unavailable|service is unavailable|service temporarily|endpoint is unavailable|" + proxyFault}},
	{code: event.Unavailable, vague: true, all: []concept{"temporarily unavailable|temporarily not available|currently unavailable|temporarily unable|internal server error|degraded function|" +
		"under maintenance|scheduled maintenance|for maintenance"}, unless: "resource temporarily"},
	{code: event.Unavailable, finalOnly: true, vague: true, all: []concept{"upstream|gateway|backend|上游", "timed out|timeout|超时"}},
	{code: event.Unavailable, finalOnly: true, vague: true, all: []concept{unreachable}, unless: "clipboard|image|url is|" + unparsed},
	{code: event.Unavailable, withoutStatus: true, all: []concept{"server error|server had an error|internal error encountered|internal error has occurred|internal error occurred|on our end|" +
		"on our side|error occurred while processing|bad gateway|gateway time*|upstream connect|" +
		"outage|an incident|transient|temporary error|finish reason error|connect error internal|内部错误|系统错误|服务器错误|连接错误|连接被|连接失败|连接中断"},
		// OpenCode says "unexpected server error" of a fault in its own process.
		unless: "type error|cannot read properties|unexpected server error"},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{"certificate|ssl|tls", "self signed|verif*|issuer|handshake|error|expired"}},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{"connection|socket|websocket|stream|streaming|request ended",
		"reset|refused|dropped|closed|was cut|prematurely|lost|failed|connection error|terminated|interrupted|disconnected|stalled|aborted|ended unexpectedly|ended with|ended without|" +
			"completed without|ended before|no stream activity|connection limit|protocol error"},
		unless: "stream disconnected|stream json|audio|output stream|stdin|stdout|permission|pipe to|invalid state"},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{service + "|request|connect*|stream*|sse|response|headers|body|operation|the model|models|cloud|inference|idle|first token|first byte|compact*|请求|连接",
		"timed out|timeout|took too long|not respond*|超时"}, unless: "command|tool|shell|permission|set|invalid"},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{service + "|" + model, "unavailable|unreachable|is down|not running|no running|has crashed|process has terminated|" +
		"not available temporarily|不可用"}, unless: malformed + "|tool|tools|cliflag|catalog"},
	{code: event.Incomplete, finalOnly: true, withoutStatus: true, all: []concept{"output tokens|output limit|output length", "reached|hit|incomplete|length error"}},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{service,
		"disconnected|unhealthy|restarting|get a response|degraded|disruption*|experiencing|having trouble|having problems|having issues|backend error|encountered an|empty response|empty reply|unable to process|异常"},
		unless: malformed + "|image", elsewhere: crash},
}

// adviceFamilies read the remedy, where the complaint itself named no cause.
var adviceFamilies = []family{
	{code: event.ContextOverflow, all: []concept{"reduce|shorten", "length|size", "messages|prompt|input|conversation|context"}, unless: "rate limit|try again later"},
	{code: event.Credit, finalOnly: true, vague: true, all: []concept{"add|buy|purchase|top up|need|needs|requires|check|update|enable|set up", money + "|billing|payment|credit card|a card"}, unless: offer},
	{code: event.Credit, finalOnly: true, vague: true, all: []concept{"upgrade|renew|subscribe|purchase|need|needs|is required", "plan|subscription|license|licence|paid|pro"}, unless: offer},
	{code: event.Auth, finalOnly: true, vague: true, all: []concept{"check|set|need|needs|provide|configure|enter|obtain|verify|requires", "api key|apikey|auth token|access token|credentials"}, unless: "are set|is set"},
	{code: event.Auth, finalOnly: true, vague: true, all: []concept{"please|must|need to|try|run", "log in|login|logged in|sign in|signed in|logging in|signing in|authenticate"}, unless: "switch to|no need"},
	{code: event.ContextOverflow, finalOnly: true, vague: true, all: []concept{"shorter|smaller|shorten|compact your|trim|压缩", "prompt|input|message|conversation|context|上下文"}},
	{code: event.ContextOverflow, finalOnly: true, vague: true, all: []concept{"to compact", tooBig}},
	{code: event.UnknownModel, finalOnly: true, vague: true, all: []concept{"check|verify|valid|correct|did you mean", "model name|model id|model identifier"}},
}

// setupFamilies come late, because a CLI may complain of its settings and carry on.
var setupFamilies = []family{
	{code: event.UnknownSession, finalOnly: true, withoutStatus: true, all: []concept{session, "to resume|not resume|cannot resume|error resuming|to load|not load|couldnt load|unreadable|corrupt*"}, unless: "run|use"},
	{code: event.StartFailed, finalOnly: true, withoutStatus: true, all: []concept{"config|configuration|settings json|settings file|setting|trusted folders|current directory|working directory|codex home",
		absent + "|invalid|not valid|not a valid|parse|parsing|unrecognized|corrupt*|not read|to read|to load|to reload|exceeds|disabled by"}, unless: "tool|tools|thinking|reasoning|generation|output config"},
	{code: event.StartFailed, finalOnly: true, withoutStatus: true, all: []concept{"cliflag", absent + "|invalid|not valid|not a valid|requires|conflict*|cannot|could not|only|must|not supported|not allowed"},
		unless: "run|use|try|tool|tools|jinja"},
	{code: event.StartFailed, finalOnly: true, withoutStatus: true, all: []concept{unfit + "|" + misused +
		"|failed to start|couldnt start|could not start|cannot start|unable to start|failed to initialize|failed to launch|failed to relaunch|failed to extract|init error"},
		unless: "panic|sampling|turn|stream|response|json|text|tool|tools|shell|parameter*|thinking"},
}

// passingFamilies come last, because their words stand around complaints of every kind.
var passingFamilies = []family{
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{"upstream request failed|upstream error|provider returned error|provider request failed|provider api request failed"},
		elsewhere: malformed + "|bad request|expected|not support|tool call|tool use|tool choice|max tokens"},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, vague: true, all: []concept{"stream disconnected|failed to get response|retriable error|after repeated|try again later|" +
		"retry later|again shortly|again in a|retry your request|稍后"},
		unless: "non retriable", elsewhere: unparsed + "|" + bug},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, all: []concept{"check|verify", "internet|network|your connection|firewall|vpn|proxy|status page"}},
	{code: event.Unavailable, finalOnly: true, withoutStatus: true, vague: true,
		all: []concept{"upstream|backend|gateway|load balancer|server side|the server|inference server|inference engine|all providers|上游",
			"failure|failed|unable to|did not|dropped|crashed|went away|nothing|unknown error|internal error|stream error|went wrong|失败|错误"},
		elsewhere: malformed + "|" + crash + "|bad request|reject*|parse|not support"},
}

// topicFamilies are the last resort for wording that no other family knows. There are
// countless ways to complain, and few things to complain about, so a topic and any
// word of trouble in one clause are enough.
var topicFamilies = []family{
	topic(event.Refused, "safety system*|safety policy|safety filter*|moderation|acceptable use|usage policy|harmful|prohibited content|"+
		"prompt injection|abuse filter|safety check*|jailbreak|public code|违规"),
	topic(event.ContextOverflow, "context window|context length|context limit|the context|token limit|current length|上下文"),
	topic(event.Credit, money+"|billing|subscription|invoice|payment|your card|dunning|trial|trials|paid|free tier|your plan|current plan|seat type|"+
		"premium requests|套餐|订阅"),
	topic(event.UsageLimit, "your quota|allowance|usage limit|额度|配额"),
	topic(event.UnknownModel, "model name|model id|model identifier|requested model|selected model|specified model|publisher model|this model|that model|"+
		"not a model|route for model|resolve model|allowed models|supported models|available models|model access|model use case|llm provider"),
	topic(event.Auth, secret+"|auth|authenticat*|authoriz*|sign in|signing in|log in|logging in|logging into|scopes|principal|your identity|established identity|"+
		"license|licence|virtual key|your key|this key|the key you|your token|request signature|your account|your organization|your project|your seat|your ip|an organization|your organizations|权限|账号|账户"),
	topic(event.Unsupported, "sandbox*"),
	topic(event.Unavailable, "network|internet|proxy connection|tunnel*|dns|resolve host*|to host|lookup address|altnames|网络"),
}

func topic(code event.Code, subject concept) family {
	return family{
		code:          code,
		all:           []concept{subject, trouble},
		unless:        local + "|" + feature + "|event",
		elsewhere:     crash,
		finalOnly:     true,
		vague:         true,
		withoutStatus: code == event.Unavailable || code == event.Unsupported,
	}
}

// trouble says that something is wrong, and not what. It lacks "error", which starts most messages.
const trouble = spent + "|" + lacking + "|" + tooBig + "|" + barred + "|" + ended + "|" +
	"no|not|cannot|cant|couldnt|dont|doesnt|didnt|isnt|arent|wasnt|hasnt|havent|wont|unable|fail*|" +
	"invalid|unexpected|unknown|unsupported|unavailable|wrong|missing|lacks|must|requires|is required|expected|" +
	"denied|deny|declin*|refus*|reject*|block*|stopped|detected|against|violat*|mismatch|only supported|" +
	"expired|ended|lapsed|is over|is full|is zero|is 0|is gone|run out|paused|suspended|removed|deleted|revoked|cancel*|outstanding|" +
	"失败|错误|异常|无法|没有|不|未|无"
